import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from idrl.core.masks import Mask
from idrl.core.result import Verdict
from idrl.evaluation.intervals import bootstrap
from idrl.evaluation.label_scores import label_scores
from idrl.evaluation.mask_ap import MaskMatches
from idrl.evaluation.threshold import choose_threshold
from idrl.inference.detector import Detection
from idrl.io.datasets.coco import write_coco
from idrl.io.datasets.samples import Instance, Sample


def square(x, y, side):
    return Mask.from_bitmap(np.ones((side, side), bool), (400, 400), x, y)


def photo(*masks):
    return Sample(Path("a.jpg"), (400, 400), tuple(Instance("a", m.box, m) for m in masks), "")


def test_average_precision_equals_pycocotools_on_the_files(tmp_path):
    rng = np.random.default_rng(0)
    places = rng.integers(8, 130, (6, 4, 3))
    samples = [photo(*(square(*place) for place in each)) for each in places]
    found = [
        [Detection(square(*place + rng.integers(-4, 5, 3)), rng.random()) for place in each[1:]]
        for each in places
    ]
    write_coco(tmp_path / "truth.json", samples, "")
    guesses = [
        {"image_id": number, "category_id": 1, "segmentation": d.mask.to_rle(), "score": d.score}
        for number, detections in enumerate(found, 1)
        for d in detections
    ]
    (tmp_path / "found.json").write_text(json.dumps(guesses))
    truth = COCO(tmp_path / "truth.json")
    oracle = COCOeval(truth, truth.loadRes(str(tmp_path / "found.json")), "segm")
    oracle.evaluate(), oracle.accumulate(), oracle.summarize()

    matches = MaskMatches(samples, found)
    assert list(matches.average_precision().values()) == pytest.approx(100 * oracle.stats[:6])
    part = MaskMatches(samples[4:], found[4:]).average_precision()
    assert matches.average_precision(np.array([4, 5])) == part != matches.average_precision()


def test_no_detections_score_zero():
    figures = MaskMatches([photo(square(0, 0, 9)), photo()], [[], []]).average_precision()
    assert (figures["ap"], figures["ap50"], figures["ap_large"]) == (0, 0, None)


def test_the_threshold_parts_hits_from_false_alarms():
    found = [Detection(square(0, 0, 9), 0.62), Detection(square(50, 50, 9), 0.5)]
    assert 0.5 < choose_threshold(MaskMatches([photo(square(0, 0, 9))], [found])) <= 0.62


def test_of_equally_good_thresholds_the_highest_that_is_clear_of_the_cliff_is_chosen():
    found = [Detection(square(0, 0, 9), 0.905), Detection(square(50, 50, 9), 0.4)]
    assert choose_threshold(MaskMatches([photo(square(0, 0, 9))], [found])) == 0.87


def test_label_figures_on_a_worked_example():
    verdicts = [Verdict(label, label == "b", {label: 0.95}, False) for label in "aabb"]
    figures = label_scores(list("aaab"), verdicts, list("wxyz"), ["a", "b", "c"])
    assert figures["confusion"]["a"] == {"a": 2, "b": 1, "c": 0}
    assert figures["classes"]["a"] == pytest.approx(
        {"crops": 3, "precision": 100, "recall": 200 / 3, "f_score": 80}
    )
    assert (figures["top1"], figures["needs_review"], figures["right_without_review"]) == (
        75,
        50,
        100,
    )
    assert figures["macro_f_score"] == pytest.approx((80 + 200 / 3) / 2)
    assert figures["calibration_error"] == pytest.approx(0.2)


def test_look_alikes_widen_the_interval():
    values = np.repeat([0.0, 1.0] * 4, 25)

    def width(groups):
        low, high = bootstrap(groups, lambda items: {"mean": values[items].mean()})["mean"]
        return high - low

    assert width([str(n // 25) for n in range(200)]) > 3 * width([str(n) for n in range(200)])
