"""The crop that the classifier sees, in training and in service."""

from collections.abc import Sequence

import numpy as np

from idrl.core.arrays import Box, Pixels
from idrl.core.boxes import clip_box
from idrl.io.photos import Photo

GREY = 124, 116, 104
"""ImageNet's mean colour, which the networks read as zero."""


def cut_crops(photo: Photo, boxes: Sequence[Box], side: int, margin: float) -> Pixels:
    """(N, side, side, 3): each box with `margin` of its longer side around it, padded square."""
    crops = np.empty((len(boxes), side, side, 3), np.uint8)
    crops[:] = np.tile(np.array(GREY, np.uint8), (side, 1))
    # The smallest first: it needs the finest decoding, which then serves the rest.
    for index in sorted(range(len(boxes)), key=lambda index: _longer_side(boxes[index])):
        x0, y0, x1, y1 = boxes[index]
        extra = margin * _longer_side(boxes[index])
        x0, y0, x1, y1 = box = clip_box(
            (x0 - extra, y0 - extra, x1 + extra, y1 + extra), photo.size
        )
        scale = side / _longer_side(box)
        width, height = max(round((x1 - x0) * scale), 1), max(round((y1 - y0) * scale), 1)
        x, y = (side - width) // 2, (side - height) // 2
        crops[index, y : y + height, x : x + width] = photo.render(box, (width, height))
    return crops


def cut_surroundings(photo: Photo, box: Box, side: float, margin: float) -> tuple[Pixels, Box]:
    """What a later crop needs, and the box within it. The box is shrunk to `side` if longer."""
    reach = np.ceil(margin * _longer_side(box)) * np.array([-1, -1, 1, 1])
    region = np.array(clip_box(tuple(np.round(box) + reach), photo.size))
    span = region[2:] - region[:2]
    shown = np.maximum(span * min(side / _longer_side(box), 1), 1).round()
    width, height = shown.astype(int).tolist()
    x0, y0, x1, y1 = ((box - np.tile(region[:2], 2)) * np.tile(shown / span, 2)).tolist()
    return photo.render(tuple(region), (width, height)), (x0, y0, x1, y1)


def _longer_side(box: Box) -> float:
    return max(box[2] - box[0], box[3] - box[1])
