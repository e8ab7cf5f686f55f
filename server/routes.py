"""The routes: each parses, calls the pipeline and answers."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.options import MaskFormat, Profile
from idrl.core.result import ClassificationJson, ResultJson
from idrl.inference.pipeline import Pipeline

from .failures import Failure
from .uploads import REQUEST_BODY, read_upload


@dataclass(frozen=True)
class Service:
    pipeline: Pipeline
    workers: Executor
    warm: asyncio.Future[None]

    async def run[T](self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self.workers, work)


class DetectQuery(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    min_detection: float | None = Field(
        None, ge=0, le=1, description="The least `detection_confidence`. Default: the model's."
    )
    min_confidence: float = Field(0, ge=0, le=1, description="The least `confidence`.")
    labels: list[str] = Field([], description="Keep only these. Repeat it, or use commas.")
    profile: Profile = "default"
    mask: MaskFormat = "rle"


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Serving = Annotated[Service, Depends(_service)]

router = APIRouter()
_PHOTO_ROUTE: dict[str, Any] = {
    "openapi_extra": {"requestBody": REQUEST_BODY},
    "responses": {status: {"model": Failure} for status in (400, 413, 415, 422)},
}


@router.post("/v1/detect", **_PHOTO_ROUTE)
async def detect(
    request: Request, service: Serving, query: Annotated[DetectQuery, Query()]
) -> ResultJson:
    """Find, outline and name every piece of waste in a photo."""
    upload = await read_upload(request, service.pipeline.limits)
    options = query.model_dump()
    return await service.run(
        lambda: service.pipeline.predict(upload.content, name=upload.name, **options).to_dict()
    )


@router.post("/v1/classify", **_PHOTO_ROUTE)
async def classify(request: Request, service: Serving) -> ClassificationJson:
    """Name the material in a photo of one object."""
    upload = await read_upload(request, service.pipeline.limits)
    return await service.run(
        lambda: service.pipeline.classify(upload.content, name=upload.name).to_dict()
    )


@router.get("/healthz")
async def health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@router.get("/readyz", responses={503: {"model": Failure}})
async def readiness(service: Serving) -> dict[str, str]:
    """The model is compiled. A photo that is sent earlier waits for that."""
    if not service.warm.done():
        raise IdrlError(ErrorCode.UNAVAILABLE, "the model is being compiled")
    if failure := service.warm.exception():
        raise IdrlError(ErrorCode.UNAVAILABLE, f"the model failed to compile: {failure}")
    return {"status": "ready", "model": service.pipeline.manifest.name}
