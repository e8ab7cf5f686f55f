"""Pairs each labelled object with what was found for it, and scores the pairs' labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from idrl.core.boxes import box_iou
from idrl.core.result import WasteObject
from idrl.evaluation.label_scores import calibration_error, percent
from idrl.evaluation.mask_ap import MaskMatches, is_outlined
from idrl.inference.detector import Detection
from idrl.io.datasets.samples import Instance, Sample

LEAST_CROP_AREA = 24 * 24
"""A smaller box shows too little to be scored on its material."""

type Found = Sequence[Sequence[WasteObject]]
"""Each photo's objects, the surest first."""


@dataclass(frozen=True)
class Pair:
    """A miss has no `found`, and a false alarm has no `truth`."""

    sample: Sample
    truth: Instance | None
    found: WasteObject | None

    @property
    def area(self) -> float:
        """Of the true box."""
        x0, y0, x1, y1 = (self.truth and self.truth.box) or (0, 0, *self.sample.size)
        return (x1 - x0) * (y1 - y0)


def as_detections(found: Found) -> list[list[Detection]]:
    return [[Detection(o.mask, o.detection_confidence) for o in each] for each in found]


def pair_up(samples: Sequence[Sample], found: Found, cap: int) -> list[Pair]:
    """By outline, or else by box, at IoU 0.5. A photo's one subject is its largest object."""
    by_outline, pairs = MaskMatches(samples, as_detections(found), cap).partners(), []
    for sample, objects, partners in zip(samples, found, by_outline, strict=True):
        truths = sample.waste
        if not is_outlined(sample):
            partners = _by_box(truths, objects)
        pairs += [
            Pair(sample, None if truth is None else truths[truth], objects[number])
            for number, truth in partners.items()
        ]
        missed = set(range(len(truths))) - set(partners.values())
        pairs += [Pair(sample, truths[n], None) for n in sorted(missed) if not truths[n].crowd]
    return pairs


def pair_scores(pairs: Sequence[Pair], labels: Sequence[str]) -> dict[str, object]:
    """Labels are scored where the truth is one of `labels`."""
    large = [bool(p.found) for p in pairs if p.truth and p.area >= LEAST_CROP_AREA]
    known = [(p.truth.label, p.found) for p in pairs if p.truth and p.truth.label in labels]
    right = np.array([label == found.label for label, found in known if found])
    confidence = np.array([found.confidence for _, found in known if found])
    return {
        "recall_from_576_pixels": percent(sum(large), len(large)),
        "right_label": percent(right.sum(), len(right)),
        "calibration_error": calibration_error(confidence, right) if len(right) else None,
        "found_and_named_right": percent(right.sum(), len(known)),
    }


def ap50_by_label(
    samples: Sequence[Sample], found: Found, labels: Sequence[str], cap: int
) -> dict[str, object]:
    """Ranked by both confidences. Finding an object that has none of `labels` is no mistake."""
    figures = {}
    for label in labels:
        truths = [replace(sample, instances=_truths(sample, label, labels)) for sample in samples]
        guesses = [
            [Detection(o.mask, o.detection_confidence * o.confidence) for o in named]
            for named in (filter(lambda o: o.label == label, each) for each in found)
        ]
        if (ap50 := MaskMatches(truths, guesses, cap).average_precision()["ap50"]) is not None:
            figures[label] = ap50
    mean = fmean(figures.values()) if figures else None
    return {"ap50_by_label": figures, "mean_ap50_by_label": mean}


def _truths(sample: Sample, label: str, labels: Sequence[str]) -> tuple[Instance, ...]:
    return tuple(
        instance if instance.label == label else replace(instance, crowd=True)
        for instance in sample.waste
        if instance.label == label or instance.label not in labels
    )


def _by_box(truths: Sequence[Instance], objects: Sequence[WasteObject]) -> dict[int, int | None]:
    if objects and not all(truth.box for truth in truths):
        return {max(range(len(objects)), key=lambda number: objects[number].area): 0}
    wanted = np.reshape([truth.box or (0, 0, 0, 0) for truth in truths], (-1, 4))
    overlaps = box_iou(np.reshape([found.box for found in objects], (-1, 4)), wanted)
    partners: dict[int, int | None] = dict.fromkeys(range(len(objects)))
    for number, row in enumerate(overlaps):
        if row.max() >= 0.5:
            partners[number] = best = int(row.argmax())
            overlaps[:, best] = 0
    return partners
