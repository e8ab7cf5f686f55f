"""Takes the photo out of a request: raw bytes, a multipart field or base64 in JSON."""

import base64
import json
import re
import sys
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from fastapi import Request
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.photos import Limits

_WRAPPING_BYTES = 64 * 1024
_BASE64_GROWTH = 1.38
"""Four characters for three bytes, and escaped line breaks."""

_BYTES = {"type": "string", "format": "binary"}
REQUEST_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {
            "schema": {"type": "object", "required": ["file"], "properties": {"file": _BYTES}}
        },
        "application/octet-stream": {"schema": _BYTES},
        "application/json": {
            "schema": {
                "type": "object",
                "required": ["image"],
                "properties": {"image": {"type": "string", "contentEncoding": "base64"}},
            }
        },
    },
}


@dataclass(frozen=True)
class Upload:
    content: bytes
    name: str | None = None


class _InMemoryParser(MultiPartParser):
    spool_max_size = sys.maxsize  # by default, a photo over 1 MB is written to disk


async def read_upload(request: Request, limits: Limits) -> Upload:
    match request.headers.get("content-type", "").partition(";")[0].strip().lower():
        case "multipart/form-data":
            return await _from_form(request, _chunks(request, limits))
        case "application/json":
            chunks = _chunks(request, limits, _BASE64_GROWTH)
            return Upload(_from_json(b"".join([chunk async for chunk in chunks])))
    return Upload(b"".join([chunk async for chunk in _chunks(request, limits)]))


async def _chunks(request: Request, limits: Limits, growth: float = 1) -> AsyncGenerator[bytes]:
    """The body, cut off as soon as it must hold too large a photo."""
    stated, received = int(request.headers.get("content-length", 0)), 0
    limits.check_bytes(int(stated / growth) - _WRAPPING_BYTES)
    async for chunk in request.stream():
        received += len(chunk)
        limits.check_bytes(int(received / growth) - _WRAPPING_BYTES)
        yield chunk


async def _from_form(request: Request, chunks: AsyncGenerator[bytes]) -> Upload:
    try:
        form = await _InMemoryParser(request.headers, chunks).parse()
    except (MultiPartException, FormParserError) as error:
        raise IdrlError(ErrorCode.BAD_REQUEST, f"the form cannot be read: {error}") from error
    try:
        match form.multi_items():
            case [("file", UploadFile() as file)]:
                request.state.source = file.filename or None
                return Upload(await file.read(), request.state.source)
        raise IdrlError(
            ErrorCode.BAD_REQUEST,
            'the form takes one file, in the field "file"; options go in the query string',
        )
    finally:
        await form.close()


def _from_json(body: bytes) -> bytes:
    try:
        document = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise IdrlError(
            ErrorCode.BAD_REQUEST,
            "the body is not JSON; send a photo's own bytes with another content type",
        ) from error
    if not isinstance(document, dict) or not isinstance(text := document.pop("image", 0), str):
        raise IdrlError(ErrorCode.BAD_REQUEST, 'the JSON must be {"image": "the photo in base64"}')
    if document:
        raise IdrlError(
            ErrorCode.BAD_REQUEST, 'the JSON takes "image" alone; options go in the query string'
        )
    text = "".join(re.sub(r"\Adata:[^,]*,", "", text).split())
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError as error:
        raise IdrlError(
            ErrorCode.BAD_REQUEST,
            '"image" is not base64; send the photo itself, as the server opens no URL or path',
        ) from error
