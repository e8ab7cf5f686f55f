from dataclasses import replace
from pathlib import Path

import torch

from idrl.core.decision import NOT_WASTE
from idrl.inference.crops import cut_crops
from idrl.io.datasets.coco import read_coco
from idrl.io.datasets.samples import Instance, Sample
from idrl.io.photos import read_photo
from idrl.training.examples import cut_examples
from idrl.training.mining import as_served, with_false_alarms
from idrl.training.settings import ClassifierSettings
from idrl.training.views import Views

CAN, SPECK, BAG = (0, 0, 100, 50), (200, 0, 210, 10), (300, 0, 400, 100)
STREET = Sample(Path("a.jpg"), (640, 480), tuple(Instance("x", b) for b in (CAN, SPECK, BAG)), "a")
LOOSE, PART, STONE = (5, 0, 105, 50), (310, 10, 320, 20), (0, 300, 40, 340)


def test_only_a_detection_on_no_object_is_a_false_alarm():
    mined = with_false_alarms(STREET, [LOOSE, PART, STONE])
    assert mined.labelled[3:] == [(NOT_WASTE, STONE)]


def test_doubt_is_fitted_on_the_boxes_that_the_detector_gives():
    served = as_served(STREET, [LOOSE, STONE])
    assert served.labelled == [("x", LOOSE), ("x", BAG), (NOT_WASTE, STONE)]


def test_a_photo_with_no_annotation_is_a_negative(toy_coco):
    empty = replace(read_coco(toy_coco).samples[0], instances=())
    assert [example.label for example in cut_examples([empty], ClassifierSettings())] == [NOT_WASTE]


def test_a_wide_margin_is_trained_on_as_it_is_served(toy_coco):
    settings, sample = ClassifierSettings(side=112, margin=0.6), read_coco(toy_coco).samples[0]
    views = Views(cut_examples([sample], settings), settings)
    [served] = cut_crops(read_photo(sample.path), [sample.instances[0].box], 112, 0.6)
    assert abs(views.plain(views.examples[0]).astype(int) - served).mean() < 3


def test_a_batch_follows_from_its_step_and_still_shows_its_labels(toy_coco):
    settings = ClassifierSettings(side=56, tuning_batch_size=64)
    views = Views(cut_examples(read_coco(toy_coco).samples, settings), settings)
    crops, numbers = views[3]
    assert torch.equal(crops, views[3][0]) and not torch.equal(crops, views[4][0])
    redness = (crops[..., 0].float() - crops[..., 2])[:, 18:38, 18:38].mean((1, 2))
    labels = [views.examples[number].label for number in numbers]
    agree = [
        (r > 0) == (a == "red") for r, a in zip(redness, labels, strict=True) if a != NOT_WASTE
    ]
    assert sum(agree) > 0.9 * len(agree)
