"""Lays models' figures out side by side, with galleries of each one's worst mistakes."""

import heapq
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from idrl.evaluation.pairs import Pair
from idrl.evaluation.scoring import Scores
from idrl.inference.crops import cut_crops
from idrl.io.files import write_atomically
from idrl.io.photos import Limits, read_photo, to_jpeg
from idrl.reports.page import Block, Gallery, Picture, Table, render_page

_SHOWN = 18
_FINDING = {
    "Photos": "photos",
    "Threshold": "min_detection",
    "Photos with an object": "photos_with_an_object",
    "Precision": "precision",
    "Recall": "recall",
    "Recall of boxes from 576 px²": "recall_from_576_pixels",
    "Right label, of those found": "right_label",
    "Calibration error": "calibration_error",
    "Found and named right": "found_and_named_right",
    "Mask AP": "mask.ap",
    "Mask AP50": "mask.ap50",
    "Mask AP, small": "mask.ap_small",
    "Mask AP, medium": "mask.ap_medium",
    "Mask AP, large": "mask.ap_large",
    "Mask AP50, mean of the labels": "mean_ap50_by_label",
}
_NAMING = {
    "Crops": "crops",
    "Top-1": "top1",
    "Macro F-score": "macro_f_score",
    "Calibration error": "calibration_error",
    "Needs review": "needs_review",
    "Right without review": "right_without_review",
    "Looked closer": "looked_closer",
}
_STAGES = {
    "both_stages": ("Both stages", _FINDING),
    "detector": ("The detector alone", _FINDING),
    "classifier": ("The classifier alone, on true boxes", _NAMING),
}


def write_report(path: Path, scores: Sequence[Scores], notes: Sequence[str] = ()) -> None:
    names = [each.figures["model"] for each in scores]
    method = (
        "Shares are in percent. An object is found at an IoU of 0.5. AP counts detections from a "
        "score of 0.02, and the other figures those that meet the threshold."
    )
    sections: dict[str, list[Block]] = {"Method": [*notes, method]}
    for stage, (heading, measures) in _STAGES.items():
        parts = [each.figures.get(stage) or {} for each in scores]
        rows = [[name, *(_at(part, key) for part in parts)] for name, key in measures.items()]
        by_label = [part.get("ap50_by_label", {}) for part in parts]
        rows += [
            [f"Mask AP50, {label}", *(each.get(label) for each in by_label)]
            for label in sorted(set().union(*by_label))
        ]
        if rows := [row for row in rows if any(cell is not None for cell in row[1:])]:
            sections[heading] = [Table(["", *names], rows)]
    for name, each in zip(names, scores, strict=True):
        if each.pairs:
            sections[f"The worst mistakes of {name}"] = _mistakes(each.pairs, each.labels)
    write_atomically(path, render_page("Evaluation", sections))


def _at(figures: Mapping[str, Any], key: str) -> object:
    first, _, rest = key.partition(".")
    return figures.get(first, {}).get(rest) if rest else figures.get(first)


def _mistakes(pairs: Sequence[Pair], labels: Sequence[str]) -> list[Block]:
    def worst(name: str, order: str, badness: Callable[[Pair], float | None]) -> list[Block]:
        wrong = [(bad, pair) for pair in pairs if (bad := badness(pair)) is not None]
        shown = [_picture(pair) for _, pair in heapq.nlargest(_SHOWN, wrong, lambda w: w[0])]
        return [f"{name}: {len(wrong):,}, the {order} first.", Gallery(shown)]

    def wrong_label(pair: Pair) -> float | None:
        truth, found = pair.truth and pair.truth.label, pair.found
        return found.confidence if truth in labels and found and truth != found.label else None

    def false_alarm(pair: Pair) -> float | None:
        return pair.found.detection_confidence if pair.found and not pair.truth else None

    return [
        *worst("Misses", "largest", lambda pair: None if pair.found else pair.area),
        *worst("False alarms", "surest", false_alarm),
        *worst("Wrong labels", "surest", wrong_label),
    ]


def _picture(pair: Pair) -> Picture:
    truth, found = pair.truth, pair.found
    photo = read_photo(pair.sample.path, Limits(math.inf, math.inf))  # it has been scored
    box = found.box if found else (truth and truth.box) or photo.box
    jpeg = to_jpeg(cut_crops(photo, [box], 160, 0.15)[0], 85)
    named = f"named {found.label} {found.confidence:.0%}" if found else None
    caption = ", ".join(
        filter(None, [truth.label if truth else None, named, pair.sample.path.name])
    )
    return Picture(jpeg, "image/jpeg", caption)
