"""Bare ground from labelled photos, enlarged and mirrored until it fills a frame."""

import cv2
import numpy as np

from idrl.core.arrays import Floats, Pixels, Size
from idrl.core.boxes import box_intersections

_TRIES = 64
_LEAST_SIDE = 48
_WARMTH = np.array([1, 0, -1])


def empty_patch(pixels: Pixels, boxes: Floats, rng: np.random.Generator) -> Pixels | None:
    """The largest of some random windows that touch none of the (N, 4) boxes, if there is one."""
    photo = np.array(pixels.shape[1::-1])
    sides = np.minimum(rng.uniform(_LEAST_SIDE, photo * 0.9 + _LEAST_SIDE, (_TRIES, 2)), photo)
    corners = rng.random((_TRIES, 2)) * (photo - sides)
    windows = np.hstack([corners, corners + sides]).astype(int)
    empty = ~box_intersections(windows.astype(float), boxes).any(1)
    if not empty.any():
        return None
    x0, y0, x1, y1 = windows[np.argmax(sides.min(1) * empty)]
    return pixels[y0:y1, x0:x1]


def spread(patch: Pixels, size: Size, zoom: float, rng: np.random.Generator) -> Pixels:
    """A frame of `size` from the patch, turned at random and mirrored where it runs out."""
    angle = rng.uniform(0, 360) if rng.random() < 0.5 else 90 * rng.integers(4)
    centre = rng.uniform(0.3, 0.7, 2) * patch.shape[1::-1]
    matrix = np.asarray(cv2.getRotationMatrix2D(centre.tolist(), float(angle), zoom), float)
    matrix[:, 2] += np.divide(size, 2) - centre
    frame = cv2.warpAffine(
        patch, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    return np.asarray(frame, np.uint8)


def smoothed(ground: Pixels, rng: np.random.Generator) -> Pixels:
    """Like earth, paint or a floor: fainter, perhaps streaked, and in another colour."""
    streak = cv2.blur(ground, rng.choice([1, 1, 3, 9, 25], 2).tolist())
    colour = rng.uniform(60, 170) * np.exp(rng.normal(0, 0.15, 3) + rng.normal(0.1, 0.2) * _WARMTH)
    grain = (streak - streak.mean((0, 1))) * rng.uniform(0.15, 0.7)
    return np.asarray((colour + grain).clip(0, 255), np.uint8)
