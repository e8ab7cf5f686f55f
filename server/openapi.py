"""Describes the bodies that routes read for themselves, which FastAPI therefore cannot see."""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from .uploads import Document

BINARY = {"type": "string", "format": "binary"}

_REFERENCE = "#/components/schemas/{model}"
_documents: list[type[Document]] = []


def request_body(
    document: type[Document] | None = None,
    *,
    files: dict[str, Any] | None = None,
    raw: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """A route's `openapi_extra`: JSON, a form whose field `file` is `files`, or a `raw` body."""
    schemas: dict[str, object] = {}
    if files:
        form = {"type": "object", "required": ["file"], "properties": {"file": files}}
        schemas["multipart/form-data"] = form | {"additionalProperties": False}
    if raw:
        schemas["application/octet-stream"] = raw
    if document:
        _documents.append(document)
        schemas["application/json"] = {"$ref": _REFERENCE.format(model=document.__name__)}
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"requestBody": {"required": True, "content": content}}


def add_documents(app: FastAPI) -> None:
    """Call it after the last route is added."""
    models = [(document, "validation") for document in _documents]
    _, found = models_json_schema(models, ref_template=_REFERENCE)  # type: ignore[arg-type]
    app.openapi()["components"]["schemas"] |= found["$defs"]
