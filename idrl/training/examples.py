"""Cuts the classifier's training examples out of their photos, once and compactly."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image
from tqdm import tqdm

from idrl.core.arrays import Box, Pixels
from idrl.core.decision import NOT_WASTE
from idrl.core.masks import Mask
from idrl.evaluation.pairs import LEAST_CROP_AREA
from idrl.inference.crops import cut_surroundings
from idrl.io.datasets.samples import Instance, Sample
from idrl.io.photos import Photo, read_photo, to_jpeg
from idrl.training.ground import empty_patch
from idrl.training.mining import is_scene
from idrl.training.settings import ClassifierSettings

_SLACK = 0.2
"""What is kept beyond the margin, for a loosened box."""

_SPECK_ODDS = 0.4


@dataclass(frozen=True)
class Example:
    """An object with its surroundings, or a patch of bare ground."""

    jpeg: bytes
    box: Box
    mask: Mask | None
    label: str
    kind: str | None = None
    odds: float = 1
    """How often it is drawn, beside the others."""

    is_ground: bool = False


def cut_examples(samples: Sequence[Sample], settings: ClassifierSettings) -> list[Example]:
    """A photo that is listed twice, say with and without its outline, counts once."""
    listings = Counter(sample.path.resolve() for sample in samples)
    rng = np.random.default_rng(0)
    return [
        replace(example, odds=example.odds / listings[sample.path.resolve()])
        for sample in tqdm(samples, "cutting crops", unit="photo", disable=None, leave=False)
        for example in _examples(sample, settings.side, settings.margin, rng)
    ]


def from_jpeg(content: bytes) -> Pixels:
    return np.array(Image.open(io.BytesIO(content), formats=["JPEG"]))


def _examples(
    sample: Sample, side: int, margin: float, rng: np.random.Generator
) -> Iterator[Example]:
    photo = read_photo(sample.path)
    for instance in sample.instances:
        if instance.label and not instance.crowd:
            yield _example(photo, instance, instance.label, side, margin)
    if is_scene(sample):
        scene = np.asarray(photo.shrunk(640))
        boxes = np.reshape([i.box for i in sample.waste], (-1, 4))
        boxes = boxes * len(scene) / photo.size[1] + (-8, -8, 8, 8)
        if (patch := empty_patch(scene, boxes, rng)) is not None:
            ground = _example(read_photo(patch), Instance(NOT_WASTE), NOT_WASTE, 2 * side, margin)
            yield replace(ground, odds=0.5, is_ground=True)


def _example(photo: Photo, instance: Instance, label: str, side: int, margin: float) -> Example:
    box = np.array(instance.box or photo.box, float)
    pixels, inner = cut_surroundings(photo, tuple(box), 1.25 * side, margin + _SLACK)
    span, (height, width, _) = box[2:] - box[:2], pixels.shape
    scale = np.tile(np.subtract(inner[2:], inner[:2]) / span, 2)

    def within(part: Box) -> Box:
        return tuple((part - np.tile(box[:2], 2)) * scale + np.tile(inner[:2], 2))

    mask = None
    if instance.mask and instance.mask.area:
        cover = Image.fromarray(instance.mask.window()).convert("L")
        cover.thumbnail((2 * side, 2 * side))
        logits = np.asarray(cover, np.float32) - 127
        mask = Mask.from_logits(logits, within(instance.mask.box), (width, height))
    odds = 1 if span.prod() >= LEAST_CROP_AREA else _SPECK_ODDS
    return Example(to_jpeg(pixels), inner, mask, label, instance.kind, odds)
