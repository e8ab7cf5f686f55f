"""A training picture under construction, with masks that follow every change to it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from idrl.core.arrays import Box, Floats, Pixels, Size
from idrl.inference.crops import GREY


@dataclass
class Layer:
    """One object on the canvas."""

    cover: np.ndarray
    """(H, W) uint8: how much of each pixel it covers, out of 255."""

    whole_area: float
    """In canvas pixels, before any of it was cut off or covered."""

    crowd: bool = False


class Canvas:
    def __init__(self, size: Size) -> None:
        self.size = size
        self.pixels: Pixels = np.full((size[1], size[0], 3), GREY, np.uint8)
        self.layers: list[Layer] = []

    def add_layer(
        self, window: np.ndarray, transform: Floats, tile: tuple[int, int, int, int], crowd: bool
    ) -> Layer | None:
        """Place a mask by `transform`, cut to `tile`. None if it falls outside."""
        x0, y0, x1, y1 = footprint(window.shape[1::-1], transform, tile)
        if x1 <= x0 or y1 <= y0:
            return None
        cover = np.zeros(self.size[::-1], np.uint8)
        cover[y0:y1, x0:x1] = warp(window, transform, (x0, y0, x1, y1), cv2.INTER_LINEAR)
        area = float(window.sum()) / 255 * abs(float(np.linalg.det(transform)))
        self.layers.append(Layer(cover, area, crowd))
        return self.layers[-1]

    def paste(self, pixels: Pixels, window: np.ndarray, transform: Floats) -> None:
        """Lay a cut-out on top, unless it would hide much of another object."""
        whole = (0, 0, *self.size)
        if (layer := self.add_layer(window, transform, whole, crowd=False)) is None:
            return
        x0, y0, x1, y1 = place = footprint(window.shape[1::-1], transform, whole)
        alpha = layer.cover[y0:y1, x0:x1] / np.float32(255)
        below = [(other, other.cover[y0:y1, x0:x1]) for other in self.layers[:-1]]
        below = [(other, part) for other, part in below if part.any()]
        if any((part * alpha).sum() / 255 > 0.25 * other.whole_area for other, part in below):
            self.layers.pop()
            return
        for _, part in below:
            part[:] = part * (1 - alpha)
        ground, top = self.pixels[y0:y1, x0:x1], warp(pixels, transform, place, cv2.INTER_CUBIC)
        ground[:] = cv2.blendLinear(top, ground, alpha, 1 - alpha)


def placement(
    source: tuple[float, float], target: tuple[float, float], scale: float, angle: float, flip: bool
) -> Floats:
    """The 3×3 transform that flips, turns and scales about `source`, then moves it to `target`."""
    cos, sin = scale * math.cos(angle), scale * math.sin(angle)
    linear = np.array([[cos, -sin], [sin, cos]]) * (-1 if flip else 1, 1)
    return np.vstack([np.column_stack([linear, target - linear @ source]), (0, 0, 1)])


def shift(x: float, y: float) -> Floats:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def warp(
    picture: np.ndarray, transform: Floats, tile: tuple[int, int, int, int], interpolation: int
) -> np.ndarray:
    """The `tile` of the transformed picture: grey outside a photo, zero outside a mask."""
    x0, y0, x1, y1 = tile
    # OpenCV puts pixel centres on whole numbers.
    matrix = (shift(-x0 - 0.5, -y0 - 0.5) @ transform @ shift(0.5, 0.5))[:2]
    border = GREY if picture.ndim == 3 else (0,)
    return cv2.warpAffine(
        picture, matrix, (x1 - x0, y1 - y0), flags=interpolation, borderValue=border
    )


def footprint(
    size: tuple[int, ...], transform: Floats, tile: tuple[int, int, int, int]
) -> tuple[int, int, int, int]:
    """The part of `tile` that a transformed picture of `size` can touch."""
    corners = transform[:2] @ [[0, size[0], 0, size[0]], [0, 0, size[1], size[1]], [1, 1, 1, 1]]
    x0, y0 = np.maximum(np.floor(corners.min(1)) - 1, tile[:2]).astype(int).tolist()
    x1, y1 = np.minimum(np.ceil(corners.max(1)) + 1, tile[2:]).astype(int).tolist()
    return x0, y0, x1, y1


def soft_box(cover: np.ndarray) -> Box | None:
    """The box of a soft mask, to a fraction of a pixel. None if no pixel is half covered."""
    edges = []
    for profile in np.pad(cover.max(0) / 255, 1), np.pad(cover.max(1) / 255, 1):
        if not len(inside := np.flatnonzero(profile >= 0.5)):
            return None
        first, last = inside[0], inside[-1]
        start = first - profile[first] - profile[first - 1]
        edges.append((start, max(last - 1 + profile[last] + profile[last + 1], start + 1)))
    (x0, x1), (y0, y1) = edges
    return x0, y0, x1, y1


def shrunk(picture: np.ndarray, scale: float) -> np.ndarray:
    """A copy that is never larger. Averaging avoids the aliasing that a warp would add."""
    size = [max(round(side * min(scale, 1)), 1) for side in picture.shape[1::-1]]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))
