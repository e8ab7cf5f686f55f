"""Shows an example as a street might: on other ground, smaller, blurred and loosely boxed."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from idrl.core.arrays import Box, Pixels, Size
from idrl.core.boxes import clip_box
from idrl.core.masks import Mask
from idrl.inference.crops import cut_crops
from idrl.io.photos import read_photo, to_jpeg
from idrl.training.canvas import Canvas, log_uniform, placement, shrunk, soft_box
from idrl.training.colours import relit
from idrl.training.examples import Example, from_jpeg
from idrl.training.ground import smoothed, spread
from idrl.training.settings import ClassifierSettings

_LEAST_SIDE = 28


class Views(torch.utils.data.Dataset[tuple[Tensor, Tensor]]):
    """The batch for a step depends on the seed and the step alone, so a resumed run repeats it."""

    def __init__(self, examples: Sequence[Example], settings: ClassifierSettings) -> None:
        self.examples, self._settings = examples, settings
        self._grounds = [example for example in examples if example.is_ground]
        odds = np.array([example.odds for example in examples])
        self.epoch = float(odds.sum())
        """How many draws show each ordinary example once."""
        self._odds = odds / self.epoch

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        """Crops, and the number of the example that each one shows."""
        rng = np.random.default_rng([self._settings.seed, step])
        numbers = rng.choice(len(self._odds), self._settings.tuning_batch_size, p=self._odds)
        crops = np.stack([self.varied(self.examples[number], rng) for number in numbers])
        return torch.from_numpy(crops), torch.from_numpy(numbers)

    def plain(self, example: Example) -> Pixels:
        return self._crop(from_jpeg(example.jpeg), example.box)

    def varied(self, example: Example, rng: np.random.Generator) -> Pixels:
        pixels, box, settings = from_jpeg(example.jpeg), example.box, self._settings
        if example.is_ground:
            pixels = smoothed(pixels, rng) if rng.random() < 0.2 else pixels
        elif example.mask and self._grounds and rng.random() < settings.pasted_share:
            pixels, box = self._pasted(pixels, example.mask, rng) or (pixels, box)
        longer = max(box[2] - box[0], box[3] - box[1])
        pixels = relit(pixels, rng, 0.6)
        if longer > 1.5 * _LEAST_SIDE and rng.random() < settings.shrunk_share:
            small = shrunk(pixels, log_uniform(_LEAST_SIDE / longer, 1, rng))
            scale = np.divide(small.shape[1::-1], pixels.shape[1::-1])
            x0, y0, x1, y1 = box * np.tile(scale, 2)
            box = x0, y0, x1, y1
            pixels = from_jpeg(to_jpeg(small, int(rng.integers(65, 95))))
        crop = self._crop(pixels, _loosened(box, (pixels.shape[1], pixels.shape[0]), rng))
        turned: Pixels = np.rot90(crop[:, :: rng.choice([-1, 1])], rng.integers(4))
        return turned

    def _crop(self, pixels: Pixels, box: Box) -> Pixels:
        crops = cut_crops(read_photo(pixels), [box], self._settings.side, self._settings.margin)
        return np.asarray(crops[0], np.uint8)

    def _pasted(
        self, pixels: Pixels, mask: Mask, rng: np.random.Generator
    ) -> tuple[Pixels, Box] | None:
        x0, y0, x1, y1 = mask.box
        if min(x1 - x0, y1 - y0) < 8:
            return None
        side = round(1.3 * math.hypot(x1 - x0, y1 - y0))
        canvas = Canvas((side, side))
        ground = from_jpeg(self._grounds[rng.integers(len(self._grounds))].jpeg)
        canvas.pixels[:] = spread(ground, canvas.size, log_uniform(0.8, 2, rng), rng)
        cover = cv2.blur(mask.to_array().astype(np.uint8) * 255, (3, 3))
        middle, angle = ((x0 + x1) / 2, (y0 + y1) / 2), rng.uniform(0, 2 * math.pi)
        canvas.paste(pixels, cover, placement(middle, (side / 2, side / 2), 1, angle, False))
        box = soft_box(canvas.layers[0].cover)
        return (canvas.pixels, box) if box else None


def _loosened(box: Box, size: Size, rng: np.random.Generator) -> Box:
    """The box as a detector might draw it, and now and then a part of it."""
    span = np.tile(np.subtract(box[2:], box[:2]), 2) * (1, 1, -1, -1)
    inwards = rng.uniform(-0.1, 0.3 if rng.random() < 0.15 else 0.1, 4)
    x0, y0, x1, y1 = loose = clip_box(tuple(box + span * inwards), size)
    return loose if x1 > x0 and y1 > y0 else box
