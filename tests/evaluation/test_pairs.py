from pathlib import Path

import pytest

from idrl.core.masks import Mask
from idrl.core.result import WasteObject
from idrl.evaluation.pairs import ap50_by_label, pair_scores, pair_up
from idrl.evaluation.scoring import score_detections
from idrl.inference.detector import Detection
from idrl.io.datasets.samples import Instance, Sample

SIZE = 300, 100


def square(x, side=40):
    outer = [[x, 0], [x + side, 0], [x + side, side], [x, side]]
    return Mask.from_outlines([{"outer": outer, "holes": []}], SIZE)


def photo(*instances):
    return Sample(Path("a.jpg"), SIZE, instances, "a")


def found(label, x, score, side=40):
    return WasteObject(label, 0.9, False, score, square(x, side))


@pytest.mark.parametrize("outlined", [True, False])
def test_a_worked_example_by_outline_and_by_box(outlined):
    shown = ("glass", 0, 40), ("paper", 50, 40), (None, 100, 40), ("paper", 150, 10)
    truths = [
        Instance(label, (x, 0, x + side, side), square(x, side) if outlined else None)
        for label, x, side in shown
    ]
    objects = [found("glass", 50, 0.9), found("glass", 2, 0.8), found("glass", 0, 0.7)]
    pairs = pair_up([photo(), photo(*truths)], [[found("paper", 0, 0.5)], objects], 100)
    assert [(p.truth, p.found) for p in pairs[1:]] == [
        (truths[1], objects[0]),
        (truths[0], objects[1]),
        (None, objects[2]),
        (truths[2], None),
        (truths[3], None),
    ]
    assert pair_scores(pairs, ["glass", "paper"]) == pytest.approx(
        {
            "recall_from_576_pixels": 200 / 3,
            "right_label": 50,
            "calibration_error": 0.4,
            "found_and_named_right": 100 / 3,
        }
    )


def test_a_photos_one_subject_is_its_largest_object():
    objects = [found("glass", 0, 0.9), found("paper", 100, 0.6, side=80)]
    [pair] = pair_up([photo(Instance("paper"))], [objects], 100)
    assert pair.found is objects[1]


def test_finding_an_example_of_what_to_reject_is_a_false_alarm():
    stone, can = (Instance(n, square(x).box, square(x)) for n, x in [("not waste", 0), ("can", 50)])
    pairs = pair_up([photo(stone, can)], [[found("can", 0, 0.9), found("can", 50, 0.8)]], 100)
    assert [pair.truth for pair in pairs] == [None, can]


def test_a_found_object_that_has_only_a_box_is_no_false_alarm():
    outlined = photo(Instance("can", square(0).box, square(0)))
    boxed = photo(Instance("can", square(0).box))
    figures = score_detections([boxed, outlined], [[Detection(square(0), 0.9)]] * 2, 0.5, 100)
    assert figures["precision"] == figures["boxes_found"] == 100


@pytest.mark.parametrize("odd", [None, "PET"])
def test_an_object_of_no_known_label_is_no_false_alarm(odd):
    truths = [Instance(label, square(x).box, square(x)) for label, x in [(odd, 0), ("glass", 50)]]
    objects = [found("glass", 0, 0.9), found("glass", 50, 0.8)]
    figures = ap50_by_label([photo(*truths)], [objects], ["glass", "paper"], 100)
    assert figures["ap50_by_label"] == pytest.approx({"glass": 100})
