"""Routes that take corrections, and that let the holder of the review key judge them."""

import hmac
from typing import Annotated, Literal, TypedDict

import pybase64
from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from pydantic import BaseModel, Field

from idrl.core.arrays import Box
from idrl.core.decision import NOT_WASTE
from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.options import require_choice
from idrl.inference.crops import cut_surroundings
from idrl.io.feedback import Correction, FeedbackStore
from idrl.io.photos import to_jpeg

from .access import ADMITTED, digest
from .failures import Failure, failures
from .job import Job
from .routes import ONE_PHOTO
from .service import Serving
from .uploads import is_json, one_photo

_SIDE, _MARGIN = 224, 0.1
_PAGE_SIZE = 24


class FeedbackQuery(BaseModel, extra="forbid"):
    said: str = Field(description="The label that the model gave.")
    label: str | None = Field(
        None, description="The right label, or `not waste`. Left out, it says only 'wrong'."
    )
    box: str | None = Field(
        None,
        pattern=r"^([0-9]{1,6}(\.[0-9]{1,20})?,){3}[0-9]{1,6}(\.[0-9]{1,20})?$",
        description="`x0,y0,x1,y1`. Default: the whole photo.",
    )


class Receipt(TypedDict):
    number: int


class Pending(TypedDict):
    number: int
    said: str
    label: str | None
    jpeg: str


def _reviewed_store(
    request: Request, response: Response, x_review_key: Annotated[str, Header()] = ""
) -> FeedbackStore:
    if not hmac.compare_digest(digest(x_review_key), request.app.state.review_digest):
        raise IdrlError(ErrorCode.FORBIDDEN, "the review key is missing or wrong")
    response.headers["Cache-Control"] = "no-store"
    store: FeedbackStore = request.app.state.feedback
    return store


Reviewed = Annotated[FeedbackStore, Depends(_reviewed_store)]
router = APIRouter(tags=["Corrections"], responses=failures(Failure))


@router.post(
    "/v1/feedback", dependencies=[ADMITTED], openapi_extra=ONE_PHOTO, response_model=Receipt
)
async def correct(
    request: Request, service: Serving, query: Annotated[FeedbackQuery, Query()]
) -> Response:
    """Say what an object is. Only its crop is kept."""
    labels = service.pipeline.manifest.labels
    require_choice("said", query.said, labels)
    if query.label is not None:
        require_choice("label", query.label, [*labels, NOT_WASTE])

    def work(job: Job, body: bytes) -> Receipt:
        with job.room_for(one_photo(request.headers, body)) as read:
            photo = read()
            pixels, box = cut_surroundings(photo, _box(query.box, photo.box), _SIDE, _MARGIN)
        correction = Correction(query.said, query.label, box, to_jpeg(pixels))
        return {"number": request.app.state.feedback.add(correction)}

    return await service.answer(request, work, base64=is_json(request.headers))


@router.get("/v1/review")
def pending(store: Reviewed) -> list[Pending]:
    """The oldest corrections that wait, each with its crop in base64."""
    return [
        {
            "number": n,
            "said": c.said,
            "label": c.label,
            "jpeg": pybase64.b64encode_as_string(c.jpeg),
        }
        for n, c in store.read("pending", _PAGE_SIZE).items()
    ]


@router.post("/v1/review/{number}/{verdict}")
def review(
    store: Reviewed,
    number: Annotated[int, Path(ge=1, lt=2**53)],
    verdict: Literal["accept", "reject"],
) -> Receipt:
    """Accept a correction for training, or erase it."""
    store.review(number, verdict == "accept")
    return {"number": number}


def _box(text: str | None, whole: Box) -> Box:
    x0, y0, x1, y1 = map(float, text.split(",")) if text else whole
    if not (x0 + 1 <= x1 <= whole[2] and y0 + 1 <= y1 <= whole[3]):
        raise IdrlError(ErrorCode.BAD_OPTION, "box must be x0,y0,x1,y1, within the photo")
    return x0, y0, x1, y1
