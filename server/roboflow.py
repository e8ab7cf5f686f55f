"""Roboflow's instance-segmentation routes, and the two that its SDK calls before them."""

import time
import uuid
from typing import Annotated, Literal, TypedDict

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt

from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.masks import Rle
from idrl.core.options import Options
from idrl.core.result import Result, WasteObject

from .access import ADMITTED, KNOWN, admit_key, require_key
from .failures import Failure, failures
from .job import Job
from .openapi import BINARY, request_body
from .service import Serving
from .uploads import MAX_PHOTOS, Document, Upload, from_base64, is_form, one_photo, read_json

_OwnThreshold = BeforeValidator(lambda asked: None if asked in ("best", "default") else asked)
"""Roboflow's two words for the model's own threshold."""


class RoboflowImage(Document):
    type: Literal["base64"] = Field(description="The server fetches no URL and unpickles nothing.")
    value: bytes


class SegmentationRequest(Document):
    """Roboflow's other fields are accepted, and have no effect."""

    image: (
        RoboflowImage | Annotated[list[RoboflowImage], Field(min_length=1, max_length=MAX_PHOTOS)]
    )
    api_key: str | None = None
    confidence: Annotated[Annotated[float, Field(ge=0, le=1)] | None, _OwnThreshold] = None
    class_filter: list[str] | None = None
    max_detections: NonNegativeInt | None = None


class HostedQuery(BaseModel, allow_inf_nan=False):
    confidence: Annotated[Annotated[float, Field(ge=0, le=100)] | None, _OwnThreshold] = Field(
        None, description="From 1 up, in percent."
    )
    classes: str | None = Field(None, description="Keep only these labels; use commas.")
    max_detections: NonNegativeInt | None = None
    format: Literal["json"] = "json"
    image_type: Literal["base64"] = "base64"


class AddModelRequest(Document):
    model_id: str
    api_key: str | None = None


class Point(TypedDict):
    x: float
    y: float


Prediction = TypedDict(
    "Prediction",
    {
        "x": float,
        "y": float,
        "width": float,
        "height": float,
        "confidence": float,
        "class": str,
        "class_id": int,
        "class_confidence": float,
        "needs_review": bool,
        "kind": str | None,
        "bin": str | None,
        "detection_id": str,
        "points": list[Point],
        "rle": Rle,
    },
)


class ImageSize(TypedDict):
    width: int
    height: int


class Segmentation(TypedDict):
    inference_id: str
    time: float
    image: ImageSize
    predictions: list[Prediction]


class ModelDescription(TypedDict):
    model_id: str
    task_type: Literal["instance-segmentation"]


class Registry(TypedDict):
    models: list[ModelDescription]


router = APIRouter(tags=["Roboflow"], responses=failures(Failure))


@router.post(
    "/infer/instance_segmentation",
    openapi_extra=request_body(SegmentationRequest),
    response_model=Segmentation | list[Segmentation],
)
async def instance_segmentation(request: Request, service: Serving) -> Response:
    """The route of Roboflow's own server. A list of images gives a list of results."""

    def work(job: Job, body: bytes) -> object:
        asked = read_json(SegmentationRequest, body)
        if request.state.key is None:
            admit_key(request, asked.api_key)
        options = Options(asked.confidence, labels=asked.class_filter)

        def segment(image: RoboflowImage) -> Segmentation:
            return _segment(job, from_base64(image.value), options, asked.max_detections)

        if isinstance(asked.image, list):
            return list(map(segment, asked.image))
        return segment(asked.image)

    if request.state.key is not None:
        admit_key(request)
    return await service.answer(request, work, base64=True, batch=True)


@router.get("/model/registry", dependencies=[KNOWN])
async def registry(service: Serving) -> Registry:
    return _registry(service.pipeline.manifest.name)


@router.post("/model/add", openapi_extra=request_body(AddModelRequest), response_model=Registry)
async def add_model(request: Request, service: Serving) -> Response:
    """Loads nothing: every id stands for the one model that is served."""

    def work(job: Job, body: bytes) -> Registry:
        asked = read_json(AddModelRequest, body)
        require_key(request, asked.api_key)
        return _registry(asked.model_id)

    return await service.answer(request, work, base64=False)


@router.post(
    "/{project}/{version:int}",
    dependencies=[ADMITTED],
    openapi_extra=request_body(files=BINARY, raw={"type": "string", "contentEncoding": "base64"}),
    response_model=Segmentation,
)
async def hosted(
    project: str,
    version: NonNegativeInt,
    request: Request,
    service: Serving,
    query: Annotated[HostedQuery, Query()],
) -> Response:
    """The route of Roboflow's hosted API. Any project and version stand for the served model."""
    if "image" in request.query_params:
        raise IdrlError(ErrorCode.BAD_OPTION, "send the photo itself, as the server opens no URL")
    least, form = query.confidence, is_form(request.headers)
    options = Options(least / 100 if least and least >= 1 else least, labels=query.classes or None)

    def work(job: Job, body: bytes) -> Segmentation:
        upload = one_photo(request.headers, body) if form else from_base64(body)
        return _segment(job, upload, options, query.max_detections)

    return await service.answer(request, work, base64=not form)


def _registry(model_id: str) -> Registry:
    return {"models": [{"model_id": model_id, "task_type": "instance-segmentation"}]}


def _segment(job: Job, upload: Upload, options: Options, most: int | None) -> Segmentation:
    began = time.monotonic()

    def write(result: Result) -> Segmentation:
        objects = result.objects[:most]
        return {
            "inference_id": str(uuid.uuid4()),
            "time": time.monotonic() - began,
            "image": {"width": result.width, "height": result.height},
            "predictions": [_prediction(each, result.labels.index(each.label)) for each in objects],
        }

    return job.detect(upload, options, write)


def _prediction(found: WasteObject, class_id: int) -> Prediction:
    """`points` holds only the largest part's outline. `rle` is exact; supervision prefers it."""
    x0, y0, x1, y1 = found.box
    outline = max((part["outer"] for part in found.mask.to_polygons()), key=_area)
    return {
        "x": (x0 + x1) / 2,
        "y": (y0 + y1) / 2,
        "width": x1 - x0,
        "height": y1 - y0,
        "confidence": round(found.detection_confidence, 4),
        "class": found.label,
        "class_id": class_id,
        "class_confidence": round(found.confidence, 4),
        "needs_review": found.needs_review,
        "kind": found.kind,
        "bin": found.bin,
        "detection_id": str(uuid.uuid4()),
        "points": [{"x": x, "y": y} for x, y in outline],
        "rle": found.mask.to_rle(),
    }


def _area(ring: list[list[float]]) -> float:
    x, y = np.transpose(ring)
    return abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2
