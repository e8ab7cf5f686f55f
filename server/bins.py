"""Routes for residents: the scheme's bins, and an item's bin by its name."""

import random
from typing import Annotated, TypedDict

from fastapi import APIRouter, Query, Request

from idrl.bins.lookup import LONGEST_QUERY, Answer, Lookup
from idrl.bins.scheme import Scheme
from idrl.core.errors import ErrorCode, IdrlError

from .access import ADMITTED
from .failures import Failure, failures
from .service import Serving

_QUESTIONS = 5

router = APIRouter(tags=["Bins"], responses=failures(Failure), dependencies=[ADMITTED])


class BinJson(TypedDict):
    name: str
    colour: str
    advice: str
    by_photo: bool


class Question(TypedDict):
    item: str
    bins: list[str]


class Setup(TypedDict):
    labels: list[str]
    bins: list[BinJson]
    feedback: bool
    quiz: list[Question]


@router.get("/v1/scheme")
def setup(request: Request, service: Serving) -> Setup:
    """The labels and bins, whether corrections are taken, and a few items for a quiz."""
    scheme = service.pipeline.scheme or Scheme({}, "")
    items = scheme.items
    asked = {item for item, _ in random.sample(items, min(_QUESTIONS, len(items)))}
    return {
        "labels": service.pipeline.manifest.labels,
        "bins": [
            {
                "name": name,
                "colour": each.colour,
                "advice": each.advice,
                "by_photo": bool(each.photos) or name == scheme.rest,
            }
            for name, each in scheme.bins.items()
        ],
        "feedback": request.app.state.feedback is not None,
        "quiz": [{"item": one, "bins": [b for item, b in items if item == one]} for one in asked],
    }


@router.get("/v1/which")
def which(request: Request, q: Annotated[str, Query(max_length=LONGEST_QUERY)]) -> Answer:
    """The bin for an item, by its name."""
    lookup: Lookup | None = request.app.state.lookup
    if lookup is None:
        raise IdrlError(ErrorCode.NOT_FOUND, "this server has no --scheme that lists items")
    return lookup.which(q)
