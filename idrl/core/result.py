"""What the pipeline returns, and its JSON form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NotRequired, TypedDict

import numpy as np

from idrl.core.arrays import Box
from idrl.core.masks import Mask, Rle
from idrl.core.options import MaskFormat, Profile
from idrl.core.outlines import Polygon

if TYPE_CHECKING:
    import supervision


class _Binned(TypedDict):
    bin: NotRequired[str]


class ObjectJson(TypedDict):
    label: str
    confidence: float
    needs_review: bool
    kind: str | None
    bin: NotRequired[str]
    detection_confidence: float
    box: list[float]
    area: int
    mask: Rle | list[Polygon] | None


class ResultJson(TypedDict):
    source: str | None
    width: int
    height: int
    model: str
    profile: Profile
    truncated: bool
    objects: list[ObjectJson]


class ClassificationJson(TypedDict):
    source: str | None
    model: str
    label: str
    confidence: float
    needs_review: bool
    kind: str | None
    bin: NotRequired[str]
    scores: dict[str, float]


@dataclass(frozen=True)
class Verdict:
    """The classifier's answer for one crop."""

    label: str
    needs_review: bool
    scores: Mapping[str, float]
    looked_closer: bool
    kind: str | None = field(default=None, kw_only=True)
    """Such as "bottle", where the model knows kinds and is confident."""

    is_waste: bool = field(default=True, kw_only=True)
    trust: float = field(default=1, kw_only=True)
    """What a detection's score is multiplied by: less than 1 where the crop may be no waste."""

    @property
    def confidence(self) -> float:
        return self.scores[self.label]


@dataclass(frozen=True)
class WasteObject:
    label: str
    confidence: float
    needs_review: bool
    detection_confidence: float
    mask: Mask
    kind: str | None = None
    bin: str | None = None
    """Given with a scheme."""

    @property
    def box(self) -> Box:
        return self.mask.box

    @property
    def area(self) -> int:
        return self.mask.area

    def to_dict(self, mask: MaskFormat = "rle") -> ObjectJson:
        outline: Rle | list[Polygon] | None = None
        if mask != "none":
            outline = self.mask.to_rle() if mask == "rle" else self.mask.to_polygons()
        return {
            "label": self.label,
            "confidence": round(self.confidence, 4),
            "needs_review": self.needs_review,
            "kind": self.kind,
            **_binned(self.bin),
            "detection_confidence": round(self.detection_confidence, 4),
            "box": [float(edge) for edge in self.box],
            "area": self.area,
            "mask": outline,
        }


@dataclass(frozen=True)
class Result:
    """The objects in one photo, the surest first, in pixels of the full-size upright photo."""

    source: str | None
    width: int
    height: int
    model: str
    profile: Profile
    truncated: bool
    objects: Sequence[WasteObject]
    mask_format: MaskFormat = "rle"
    labels: Sequence[str] = ()
    """All that the model knows. A class id is a place in this list."""

    preview: Path | bytes | None = field(default=None, repr=False, compare=False)
    """What a notebook draws on: the photo's file, or a small JPEG, so as not to hold its pixels."""

    def to_dict(self) -> ResultJson:
        return {
            "source": self.source,
            "width": self.width,
            "height": self.height,
            "model": self.model,
            "profile": self.profile,
            "truncated": self.truncated,
            "objects": [found.to_dict(self.mask_format) for found in self.objects],
        }

    def to_supervision(self) -> supervision.Detections:
        """Its `confidence` is `detection_confidence`. The label's own is in `data`."""
        import supervision

        objects = self.objects
        # Zeros take no memory until written to, so the cost follows the boxes and not the photo.
        masks = np.zeros((len(objects), self.height, self.width), bool)
        for bitmap, found in zip(masks, objects, strict=True):
            x0, y0, x1, y1 = found.mask.box
            bitmap[y0:y1, x0:x1] = found.mask.window()
        return supervision.Detections(
            xyxy=np.array([found.box for found in objects], np.float32).reshape(-1, 4),
            mask=masks,
            confidence=np.array([found.detection_confidence for found in objects], np.float32),
            class_id=np.array([self.labels.index(found.label) for found in objects], int),
            data={
                "class_name": np.array([found.label for found in objects], str),
                "class_confidence": np.array([found.confidence for found in objects], np.float32),
                "needs_review": np.array([found.needs_review for found in objects], bool),
                "kind": np.array([found.kind or "" for found in objects], str),
                "bin": np.array([found.bin or "" for found in objects], str),
            },
        )

    def _repr_jpeg_(self) -> bytes | None:
        """What a notebook shows. Drawing lies above this layer, so it is loaded on demand."""
        picture: bytes | None = import_module("idrl.reports.overlay").notebook_jpeg(self)
        return picture


@dataclass(frozen=True)
class Classification(Verdict):
    """The label of a photo that shows one object."""

    source: str | None
    model: str
    bin: str | None = None

    def to_dict(self) -> ClassificationJson:
        return {
            "source": self.source,
            "model": self.model,
            "label": self.label,
            "confidence": round(self.confidence, 4),
            "needs_review": self.needs_review,
            "kind": self.kind,
            **_binned(self.bin),
            "scores": {label: round(score, 4) for label, score in self.scores.items()},
        }


def _binned(name: str | None) -> _Binned:
    return {} if name is None else {"bin": name}
