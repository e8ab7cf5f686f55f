"""Finds an object again by its pixels, in the frames that the detector does not see."""

import math

import cv2
import numpy as np

from idrl.core.arrays import Floats, Pixels
from idrl.core.masks import Mask

_CELLS = 32
"""A patch is cut from the first level of the pyramid at which it is no longer than this."""

_NOISE, _LIKENESS = 8, 0.75
"""A match may differ by this many grey levels, and this share of the patch's own contrast."""


class Pyramid:
    """A frame at 1, 1/2, 1/4... of its size, each made when first needed."""

    def __init__(self, pixels: Pixels) -> None:
        self._levels: list[np.ndarray] = [pixels]

    def __getitem__(self, level: int) -> Pixels:
        while level >= len(self._levels):
            self._levels.append(cv2.pyrDown(self._levels[-1]))
        return self._levels[level]


class Patch:
    """Only pixels in and just around the mask are compared, so the background may stand still."""

    def __init__(self, frame: Pyramid, mask: Mask) -> None:
        x0, y0, x1, y1 = mask.box
        self._level = max(math.ceil(math.log2(max(x1 - x0, y1 - y0) / _CELLS)), 0)
        self._cell = cell = 2**self._level
        self._corner = x, y = max(x0 // cell - 1, 0), max(y0 // cell - 1, 0)
        self._pixels = frame[self._level][y : y1 // cell + 2, x : x1 // cell + 2].copy()
        rows, columns = np.nonzero(mask.window())
        inside = np.zeros(self._pixels.shape[:2], np.uint8)
        inside[(rows + y0) // cell - y, (columns + x0) // cell - x] = 1
        self._inside = inside if self._level else cv2.dilate(inside, np.ones((3, 3), np.uint8))
        compared = self._pixels[self._inside > 0]
        contrast = math.sqrt(compared.var(0).mean())
        self._tolerance = compared.size * (_NOISE + _LIKENESS * contrast) ** 2

    def find(self, frame: Pyramid, expected: Floats, reach: float) -> Floats | None:
        """How far it has moved since it was cut: x, y within `reach` pixels of `expected`."""
        picture, shape = frame[self._level], self._pixels.shape[1::-1]
        centre, cells = self._corner + expected / self._cell, math.ceil(reach / self._cell) + 1
        first = np.maximum(centre.round().astype(int) - cells, 0)
        last = np.minimum(centre.round().astype(int) + cells + shape, picture.shape[1::-1])
        if (last - first < shape).any():
            return None
        window = picture[first[1] : last[1], first[0] : last[0]]
        costs = cv2.matchTemplate(window, self._pixels, cv2.TM_SQDIFF, mask=self._inside)
        # Among equals, as along a plain edge or in a row of twins, the nearest wins.
        rows, columns = np.ogrid[: costs.shape[0], : costs.shape[1]]
        x, y = centre - first
        detours = np.hypot(columns - x, rows - y) * (0.1 * self._tolerance / cells)
        row, column = np.unravel_index((costs + detours).argmin(), costs.shape)
        if costs[row, column] > self._tolerance:
            return None
        best = _lowest(costs[row], int(column)), _lowest(costs[:, column], int(row))
        shift: Floats = (first + best - self._corner) * self._cell
        return shift


def _lowest(costs: np.ndarray, index: int) -> float:
    """The foot of the parabola through a cost and its neighbours."""
    if not 0 < index < len(costs) - 1:
        return index
    before, here, after = costs[index - 1 : index + 2].tolist()
    bend = before - 2 * here + after
    return index + (min(max((before - after) / (2 * bend), -0.5), 0.5) if bend > 0 else 0.0)
