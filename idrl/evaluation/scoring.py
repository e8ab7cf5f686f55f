"""Runs a pipeline over labelled photos, and measures whatever their labels allow."""

import json
import logging
from collections.abc import Iterable, Sequence

import numpy as np
from tqdm import tqdm

from idrl.core.boxes import box_iou
from idrl.core.options import Options, Profile
from idrl.evaluation.intervals import bootstrap
from idrl.evaluation.label_scores import label_scores, percent
from idrl.evaluation.mask_ap import LEAST_SCORE, MaskMatches
from idrl.inference.detector import Detection
from idrl.inference.pipeline import Pipeline
from idrl.inference.profiles import OBJECT_CAPS, search
from idrl.io.datasets.samples import Sample
from idrl.io.photos import read_photo

log = logging.getLogger(__name__)

LEAST_CROP_AREA = 24 * 24
"""A smaller box shows too little to be scored on its material."""


def score(
    pipeline: Pipeline, samples: Sequence[Sample], options: Options, only: str | None = None
) -> dict[str, object]:
    figures: dict[str, object] = {"model": pipeline.manifest.name, "profile": options.profile}
    if only != "classifier":
        figures["detector"] = score_detector(pipeline, samples, options)
    if only != "detector":
        figures["classifier"] = score_classifier(pipeline, samples)
    return _rounded(figures)


def score_detector(
    pipeline: Pipeline, samples: Sequence[Sample], options: Options
) -> dict[str, object]:
    """Shares are in percent. The classifier removes no object, so it is not run."""
    threshold = pipeline.threshold(options)
    instances = [instance for sample in samples for instance in sample.instances]
    outlined = any(instance.mask for instance in instances)
    found = detect_all(
        pipeline, samples, options.profile, min(LEAST_SCORE, threshold) if outlined else threshold
    )
    shown = [[d for d in detections if d.score >= threshold] for detections in found]
    figures: dict[str, object] = {
        "photos": len(samples),
        "min_detection": threshold,
        "photos_with_an_object": sum(map(bool, shown)),
    }
    if any(instance.box for instance in instances):
        figures["boxes_found"] = _boxes_found(samples, shown)
    if outlined:
        matches = MaskMatches(samples, found, OBJECT_CAPS[options.profile])
        scores, hits, objects = matches.at_half_iou()
        hits = hits[scores >= threshold]
        figures |= {
            "precision": percent(hits.sum(), len(hits)),
            "recall": percent(hits.sum(), objects),
            "mask": matches.average_precision(),
            "intervals": bootstrap([sample.group for sample in samples], matches.average_precision),
        }
    return figures


def score_classifier(pipeline: Pipeline, samples: Sequence[Sample]) -> dict[str, object] | None:
    """On annotated boxes, or on whole photos. None if no object has a label of the model's."""
    labels = pipeline.manifest.labels
    shown = {label for sample in samples for label, _ in sample.labelled}
    if unknown := sorted(shown - set(labels)):
        log.warning(
            "%d label(s) that the model lacks, such as %r, are not scored; see --label-map",
            len(unknown),
            unknown[0],
        )
    truths, verdicts, groups = [], [], []
    for sample in _progress(samples, "naming"):
        crops = [
            (label, box)
            for label, box in sample.labelled
            if label in labels and (box[2] - box[0]) * (box[3] - box[1]) >= LEAST_CROP_AREA
        ]
        if not crops:
            continue
        truths += [label for label, _ in crops]
        groups += [sample.group] * len(crops)
        photo = read_photo(sample.path, pipeline.limits)
        verdicts += pipeline.classifier.judge(photo, [box for _, box in crops])
    if not truths:
        return None
    return label_scores(truths, verdicts, groups, labels)


def detect_all(
    pipeline: Pipeline, samples: Sequence[Sample], profile: Profile, least: float
) -> list[list[Detection]]:
    pixels, cap = pipeline.manifest.detector.pixels, OBJECT_CAPS[profile]
    photos = (read_photo(sample.path, pipeline.limits) for sample in _progress(samples, "finding"))
    return [search(pipeline.detector, photo, profile, pixels, least)[:cap] for photo in photos]


def _boxes_found(samples: Sequence[Sample], found: Sequence[Sequence[Detection]]) -> float | None:
    """The share of objects that a detection's box overlaps with an IoU of 0.5."""
    hits = []
    for sample, detections in zip(samples, found, strict=True):
        wanted = np.reshape([i.box for i in sample.instances if i.box and not i.crowd], (-1, 4))
        boxes = np.reshape([detection.mask.box for detection in detections], (-1, 4))
        hits += (box_iou(wanted, boxes).max(1, initial=0) >= 0.5).tolist()
    return percent(sum(hits), len(hits))


def _rounded(figures: dict[str, object]) -> dict[str, object]:
    rounded: dict[str, object] = json.loads(
        json.dumps(figures), parse_float=lambda text: round(float(text), 3)
    )
    return rounded


def _progress(samples: Sequence[Sample], verb: str) -> Iterable[Sample]:
    return tqdm(samples, verb, unit="photo", disable=None, leave=False)
