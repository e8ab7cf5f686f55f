"""idrl's own routes: each parses, calls the pipeline and answers."""

from typing import Annotated, Literal, TypedDict

from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field

from idrl.core.errors import IdrlError
from idrl.core.options import MaskFormat, Options, Profile
from idrl.core.result import ClassificationJson, Result, ResultJson

from .access import ADMITTED, KNOWN
from .failures import Failure, failures
from .job import Job
from .openapi import BINARY, request_body
from .service import Serving
from .uploads import (
    MAX_PHOTOS,
    OnePhoto,
    SeveralPhotos,
    Upload,
    is_json,
    one_photo,
    several_photos,
)


class OptionsQuery(BaseModel, extra="forbid", allow_inf_nan=False):
    min_detection: float | None = Field(
        None, ge=0, le=1, description="The least `detection_confidence`. Default: the model's."
    )
    min_confidence: float = Field(0, ge=0, le=1, description="The least `confidence`.")
    labels: list[str] = Field([], description="Keep only these. Repeat it, or use commas.")
    profile: Profile = "default"
    mask: MaskFormat = "rle"

    def options(self) -> Options:
        return Options(
            self.min_detection, self.min_confidence, self.labels, self.profile, self.mask
        )


class DetectQuery(OptionsQuery):
    format: Literal["json", "overlay"] = Field(
        "json", description="`overlay` is a JPEG of the photo with its objects drawn."
    )


class Batch(TypedDict):
    results: list[ResultJson | Failure]


class Health(TypedDict):
    status: Literal["ok"]


class Readiness(TypedDict):
    status: Literal["ready"]
    model: str


router = APIRouter(tags=["idrl"], responses=failures(Failure))
probes = APIRouter(tags=["Probes"], responses=failures(Failure))
ONE_PHOTO = request_body(OnePhoto, files=BINARY, raw=BINARY)


@router.post(
    "/v1/detect",
    dependencies=[ADMITTED],
    openapi_extra=ONE_PHOTO,
    response_model=ResultJson,
    responses={200: {"content": {"image/jpeg": {"schema": BINARY}}}},
)
async def detect(
    request: Request, service: Serving, query: Annotated[DetectQuery, Query()]
) -> Response:
    """Find, outline and name every piece of waste in a photo."""
    service.pipeline.wanted_labels(options := query.options())

    def work(job: Job, body: bytes) -> object:
        upload = _sole_upload(request, body)
        if query.format == "overlay":
            return Response(job.overlay(upload, options), media_type="image/jpeg")
        return job.detect(upload, options, Result.to_dict)

    return await service.answer(request, work, base64=is_json(request.headers))


@router.post(
    "/v1/detect/batch",
    dependencies=[ADMITTED],
    openapi_extra=request_body(
        SeveralPhotos,
        files={"type": "array", "items": BINARY, "minItems": 1, "maxItems": MAX_PHOTOS},
    ),
    response_model=Batch,
)
async def detect_batch(
    request: Request, service: Serving, query: Annotated[OptionsQuery, Query()]
) -> Response:
    """Several photos. Each gets its own result or error, in the order sent."""
    service.pipeline.wanted_labels(options := query.options())

    def outcome(job: Job, upload: Upload) -> object:
        try:
            return job.detect(upload, options, Result.to_dict)
        except IdrlError as error:
            return error.to_dict(upload.name)

    def work(job: Job, body: bytes) -> object:
        return {"results": [outcome(job, each) for each in several_photos(request.headers, body)]}

    return await service.answer(request, work, base64=is_json(request.headers), batch=True)


@router.post(
    "/v1/classify",
    dependencies=[ADMITTED],
    openapi_extra=ONE_PHOTO,
    response_model=ClassificationJson,
)
async def classify(request: Request, service: Serving) -> Response:
    """Name the material in a photo of one object."""

    def work(job: Job, body: bytes) -> object:
        return job.classify(_sole_upload(request, body)).to_dict()

    return await service.answer(request, work, base64=is_json(request.headers))


@router.get(
    "/metrics",
    dependencies=[KNOWN],
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
async def metrics(service: Serving) -> Response:
    """For Prometheus."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@probes.get("/healthz")
async def health(service: Serving) -> Health:
    """The process is alive, and no inference is stuck."""
    service.require_healthy()
    return {"status": "ok"}


@probes.get("/readyz")
async def readiness(service: Serving) -> Readiness:
    """The model is compiled. A photo that is sent earlier waits for that."""
    service.require_ready()
    return {"status": "ready", "model": service.pipeline.manifest.name}


def _sole_upload(request: Request, body: bytes) -> Upload:
    upload = one_photo(request.headers, body)
    request.state.source = upload.name  # a failure names it too
    return upload
