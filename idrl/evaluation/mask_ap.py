"""COCO's mask AP for one class, by pycocotools, with intervals bootstrapped by group."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from itertools import compress
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from idrl.core.arrays import Indices
from idrl.inference.detector import MAX_OBJECTS, Detection
from idrl.io.datasets.samples import Sample

LEAST_SCORE = 0.02
"""AP is measured on the detections that score this much or more."""

_SIZES = "all", "small", "medium", "large"


class MaskMatches:
    """Each photo's detections matched with its objects once, to be scored on any set of photos."""

    def __init__(
        self,
        samples: Sequence[Sample],
        found: Sequence[Sequence[Detection]],
        max_objects: int = MAX_OBJECTS,
    ) -> None:
        truth = [
            {"image_id": n, "segmentation": i.mask.to_rle(), "area": i.area or i.mask.area}
            | {"iscrowd": int(i.crowd)}
            for n, sample in enumerate(samples)
            for i in sample.waste
            if i.mask
        ]
        guesses = [
            {"image_id": n, "segmentation": d.mask.to_rle(), "area": d.mask.area, "score": d.score}
            for n, detections in enumerate(found)
            for d in detections
        ]
        with redirect_stdout(io.StringIO()):
            self._coco: Any = COCOeval(_index(samples, truth), _index(samples, guesses), "segm")
            self._coco.params.maxDets = [max_objects]
            self._coco.evaluate()
        self._matches = np.array(self._coco.evalImgs, object).reshape(len(_SIZES), len(samples))

    def average_precision(self, photos: Indices | None = None) -> dict[str, float | None]:
        """In percent, on the numbered photos (repeats count again). None where no object counts."""
        matches = self._matches if photos is None else self._matches[:, photos]
        self._coco.evalImgs = matches.ravel().tolist()
        self._coco.params.imgIds = self._coco._paramsEval.imgIds = list(range(matches.shape[1]))
        with redirect_stdout(io.StringIO()):
            self._coco.accumulate()
        precision = self._coco.eval["precision"][:, :, 0, :, 0]  # by IoU, recall and size
        parts = {"ap": precision[..., 0], "ap50": precision[0, :, 0], "ap75": precision[5, :, 0]}
        parts |= {f"ap_{size}": precision[..., n] for n, size in enumerate(_SIZES) if n}
        return {name: 100 * float(p.mean()) if p.min() >= 0 else None for name, p in parts.items()}

    def partners(self) -> list[dict[int, int | None]]:
        """For each photo, the number of the outlined object that each detection found at IoU 0.5.

        A detection of a crowd is left out.
        """
        return [
            {
                found - min(match["dtIds"]): int(hit) - min(match["gtIds"]) if hit else None
                for found, hit, ignored in zip(
                    match["dtIds"], match["dtMatches"][0], match["dtIgnore"][0], strict=True
                )
                if not ignored
            }
            if match
            else {}
            for match in self._matches[0]
        ]

    def at_half_iou(self) -> tuple[np.ndarray, np.ndarray, int]:
        """The detections' scores, whether each found an object, and the number of objects."""
        photos = [match for match in self._matches[0] if match]
        scores, hits = [np.zeros(0)], [np.zeros(0, bool)]
        for match in photos:
            counted = ~match["dtIgnore"][0].astype(bool)
            scores.append(np.array(match["dtScores"])[counted])
            hits.append(match["dtMatches"][0][counted] > 0)
        objects = sum(int((match["gtIgnore"] == 0).sum()) for match in photos)
        return np.concatenate(scores), np.concatenate(hits), objects


def outlined_part[T](samples: Sequence[Sample], found: Sequence[T]) -> tuple[list[Sample], list[T]]:
    """Beside an object that has only a box, a right detection would count as a false alarm."""
    kept = [is_outlined(sample) for sample in samples]
    return list(compress(samples, kept)), list(compress(found, kept))


def is_outlined(sample: Sample) -> bool:
    return all(instance.mask for instance in sample.waste)


def has_outlines(samples: Sequence[Sample]) -> bool:
    return any(sample.waste and is_outlined(sample) for sample in samples)


def _index(samples: Sequence[Sample], annotations: Sequence[Any]) -> COCO:
    index: Any = COCO()
    index.dataset = {
        "images": [
            {"id": n, "width": s.size[0], "height": s.size[1]} for n, s in enumerate(samples)
        ],
        "categories": [{"id": 1}],
        # Numbered from 1, because pycocotools reads a match with id 0 as no match.
        "annotations": [a | {"id": n, "category_id": 1} for n, a in enumerate(annotations, 1)],
    }
    index.createIndex()
    built: COCO = index
    return built
