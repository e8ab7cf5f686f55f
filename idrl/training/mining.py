"""Shows the classifier what it meets in service: the detector's own boxes and its false alarms."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from idrl.core.arrays import Box
from idrl.core.boxes import box_areas, box_intersections, box_iou
from idrl.core.decision import NOT_WASTE
from idrl.evaluation.pairs import LEAST_CROP_AREA
from idrl.inference.model_folder import as_model_folder, weights_file
from idrl.inference.pipeline import Pipeline
from idrl.io.datasets.samples import Instance, Sample
from idrl.io.files import sha256
from idrl.io.photos import read_photo
from idrl.models.device import best_device, fast_precision
from idrl.models.weights import load_tensors
from idrl.training.detector import WEIGHTS, load_detector
from idrl.training.detector_learner import as_detector

_SERVED_SCORE = 0.45
"""A little under the thresholds that export chooses, so that there are false alarms to fit on."""

_LEAST_SCORE = 0.4
"""Below this nearly every photo has detections, and they would outnumber the objects."""

_MOST_ALARMS = 4


class Finder:
    """The detector of a model folder, the shipped one by default, or of a run folder."""

    def __init__(self, folder: Path | None) -> None:
        if model := as_model_folder(folder):
            self._detector = Pipeline.load(folder).detector
            self._pixels = model.manifest.detector.pixels
            self.fingerprint = model.manifest.files.get(WEIGHTS)
        else:
            weights = weights_file(folder, WEIGHTS)
            self._detector = as_detector(load_detector(weights).to(best_device()))
            self._pixels = load_tensors(weights)[1]["pixels"]
            self.fingerprint = sha256(weights)

    def __call__(self, sample: Sample) -> list[tuple[float, Box]]:
        """The scores and boxes of a photo's detections, best first."""
        photo = read_photo(sample.path)
        with fast_precision(best_device()):
            found = self._detector.find(photo, photo.box, self._pixels, _LEAST_SCORE)
        return [(detection.score, detection.mask.box) for detection in found]


def in_scenes(find: Finder, sample: Sample) -> list[tuple[float, Box]]:
    """A close-up has no ground to raise a false alarm on, and is classified whole."""
    return find(sample) if is_scene(sample) else []


def served_boxes(found: Sequence[tuple[float, Box]]) -> list[Box]:
    return [(x0, y0, x1, y1) for score, (x0, y0, x1, y1) in found if score >= _SERVED_SCORE]


def is_scene(sample: Sample) -> bool:
    """Whether most of the photo is known to be ground, unlike a close-up's."""
    boxes = np.reshape([i.box or (0, 0, *sample.size) for i in sample.instances], (-1, 4))
    return bool(box_areas(boxes).sum() < sample.size[0] * sample.size[1] / 4)


def with_false_alarms(sample: Sample, found: Sequence[Box]) -> Sample:
    """The best detections that lie on no object become examples of no waste."""
    boxes, objects = _boxes(found), _boxes([i.box for i in sample.instances if i.box])
    apart = box_iou(boxes, objects).max(1, initial=0) < 0.02
    apart &= box_intersections(boxes, objects).sum(1) < 0.1 * box_areas(boxes)
    alarms = [Instance(NOT_WASTE, tuple(box)) for box in boxes[apart][:_MOST_ALARMS].tolist()]
    return replace(sample, instances=(*sample.instances, *alarms))


def as_served(sample: Sample, found: Sequence[Box]) -> Sample:
    """Objects in the boxes that were found for them, and false alarms. Missed specks are gone."""
    instances = []
    for instance in sample.instances:
        overlaps = box_iou(box := _boxes([instance.box or (0, 0, *sample.size)]), _boxes(found))[0]
        if overlaps.max(initial=0) >= 0.5:
            instances.append(replace(instance, box=found[int(overlaps.argmax())]))
        elif box_areas(box)[0] >= LEAST_CROP_AREA:
            instances.append(instance)
    alarms = with_false_alarms(sample, found).instances[len(sample.instances) :]
    return replace(sample, instances=(*instances, *alarms))


def _boxes(boxes: Sequence[Box]) -> np.ndarray:
    return np.array(boxes, float).reshape(-1, 4)
