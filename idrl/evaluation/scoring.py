"""Runs a pipeline over labelled photos, and measures whatever their labels allow."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from tqdm import tqdm

from idrl.core.boxes import box_iou
from idrl.core.options import Options, Profile
from idrl.core.result import Verdict, WasteObject
from idrl.evaluation.intervals import bootstrap
from idrl.evaluation.label_scores import label_scores, percent
from idrl.evaluation.mask_ap import (
    LEAST_SCORE,
    MaskMatches,
    has_outlines,
    is_outlined,
    outlined_part,
)
from idrl.evaluation.pairs import (
    LEAST_CROP_AREA,
    Pair,
    ap50_by_label,
    as_detections,
    pair_scores,
    pair_up,
)
from idrl.inference.detector import Detection
from idrl.inference.lookahead import map_ahead, spread
from idrl.inference.pipeline import Pipeline
from idrl.inference.profiles import OBJECT_CAPS, search
from idrl.io.datasets.samples import Sample
from idrl.io.photos import Photo, read_photo

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scores:
    figures: dict[str, Any]
    """Shares are in percent."""

    pairs: Sequence[Pair]
    """Through both stages at the threshold. Empty where one stage alone was measured."""

    labels: Sequence[str]


def score(
    pipeline: Pipeline, samples: Sequence[Sample], options: Options, only: str | None = None
) -> Scores:
    pipeline = spread(pipeline, len(samples))
    figures: dict[str, object] = {"model": pipeline.manifest.name, "profile": options.profile}
    threshold, cap = pipeline.threshold(options), OBJECT_CAPS[options.profile]
    outlined = has_outlines(samples)
    least = min(LEAST_SCORE, threshold) if outlined else threshold
    if outlined and (others := sum(not is_outlined(sample) for sample in samples)):
        log.warning("mask figures leave out %d photo(s) where an object has no outline", others)
    pairs = list[Pair]()
    if only != "classifier":
        found = detect_all(pipeline, samples, options.profile, least)
        figures["detector"] = score_detections(samples, found, threshold, cap)
    if only != "detector":
        figures["classifier"] = score_classifier(pipeline, samples)
    if only is None:
        named = name_all(pipeline, samples, found, options.profile)
        kept = as_detections(named)
        shown = [[o for o in each if o.detection_confidence >= threshold] for each in named]
        pairs, labels = pair_up(samples, shown, cap), pipeline.manifest.labels
        both = score_detections(samples, kept, threshold, cap) | pair_scores(pairs, labels)
        if outlined:
            both |= ap50_by_label(*outlined_part(samples, named), labels, cap)
        figures["both_stages"] = both
    return Scores(_rounded(figures), pairs, pipeline.manifest.labels)


def score_detections(
    samples: Sequence[Sample], found: Sequence[Sequence[Detection]], threshold: float, cap: int
) -> dict[str, object]:
    """Whatever their labels. AP counts all of `found`, and the rest what meets `threshold`."""
    instances = [instance for sample in samples for instance in sample.waste]
    shown = [[d for d in detections if d.score >= threshold] for detections in found]
    figures: dict[str, object] = {
        "photos": len(samples),
        "min_detection": threshold,
        "photos_with_an_object": sum(map(bool, shown)),
    }
    if any(instance.box for instance in instances):
        figures["boxes_found"] = _boxes_found(samples, shown)
    if has_outlines(samples):
        samples, found = outlined_part(samples, found)
        matches = MaskMatches(samples, found, cap)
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
            "%d label(s) that %s lacks, such as %r, are not scored; see --label-map",
            len(unknown),
            pipeline.manifest.name,
            unknown[0],
        )
    crops = [
        [
            (label, box)
            for label, box in sample.labelled
            if label in labels and (box[2] - box[0]) * (box[3] - box[1]) >= LEAST_CROP_AREA
        ]
        for sample in samples
    ]
    samples, crops = list(compress(samples, crops)), list(filter(None, crops))
    if not (truths := [label for each in crops for label, _ in each]):
        return None

    def judge(number: int, photo: Photo) -> list[Verdict]:
        return pipeline.classifier.judge(photo, [box for _, box in crops[number]])

    verdicts = [v for each in _each_photo(pipeline, samples, "naming", judge) for v in each]
    groups = [sample.group for sample, each in zip(samples, crops, strict=True) for _ in each]
    return label_scores(truths, verdicts, groups, labels)


def detect_all(
    pipeline: Pipeline, samples: Sequence[Sample], profile: Profile, least: float
) -> list[list[Detection]]:
    pixels, cap = pipeline.manifest.detector.pixels, OBJECT_CAPS[profile]

    def find(_: int, photo: Photo) -> list[Detection]:
        return search(pipeline.detector, photo, profile, pixels, least)[:cap]

    return _each_photo(pipeline, samples, "finding", find)


def name_all(
    pipeline: Pipeline,
    samples: Sequence[Sample],
    found: Sequence[Sequence[Detection]],
    profile: Profile,
) -> list[list[WasteObject]]:
    return _each_photo(
        pipeline,
        samples,
        "naming",
        lambda number, photo: pipeline.named(photo, found[number], profile),
    )


def _boxes_found(samples: Sequence[Sample], found: Sequence[Sequence[Detection]]) -> float | None:
    """The share of objects that a detection's box overlaps with an IoU of 0.5."""
    hits = []
    for sample, detections in zip(samples, found, strict=True):
        wanted = np.reshape([i.box for i in sample.waste if i.box and not i.crowd], (-1, 4))
        boxes = np.reshape([detection.mask.box for detection in detections], (-1, 4))
        hits += (box_iou(wanted, boxes).max(1, initial=0) >= 0.5).tolist()
    return percent(sum(hits), len(hits))


def _rounded(figures: dict[str, object]) -> dict[str, object]:
    rounded: dict[str, object] = json.loads(
        json.dumps(figures), parse_float=lambda text: round(float(text), 3)
    )
    return rounded


def _each_photo[T](
    pipeline: Pipeline, samples: Sequence[Sample], verb: str, work: Callable[[int, Photo], T]
) -> list[T]:
    """`work` takes a sample's number and its photo."""
    done = map_ahead(
        lambda number: work(number, read_photo(samples[number].path, pipeline.limits)),
        range(len(samples)),
    )
    return list(tqdm(done, verb, len(samples), unit="photo", disable=None, leave=False))
