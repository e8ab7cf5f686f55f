"""An object's pixels, held as runs so that memory follows its outline and not the photo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, TypedDict

import numpy as np
from pycocotools import mask as coco

from idrl.core.arrays import Bitmap, Box, Floats, Indices, Size
from idrl.core.outlines import Polygon, trace


class Rle(TypedDict):
    """COCO's run-length text. `size` is height, width."""

    size: list[int]
    counts: str


@dataclass(frozen=True, eq=False)
class Mask:
    """Runs of pixels, numbered down each column of a photo as COCO numbers them."""

    size: Size
    starts: Indices
    stops: Indices
    """No run crosses from one column into the next."""

    @classmethod
    def from_bitmap(cls, bitmap: Bitmap, size: Size | None = None, x: int = 0, y: int = 0) -> Self:
        """`bitmap` is the window of a photo of `size` whose top left pixel is (x, y)."""
        rows, columns = bitmap.shape
        size = size or (columns, rows)
        framed = np.zeros((columns, rows + 2), bool)
        framed[:, 1:-1] = bitmap.T
        column, row = np.divmod(np.flatnonzero(framed[:, 1:] != framed[:, :-1]), rows + 1)
        edges = (column + x) * size[1] + row + y
        return cls(size, edges[::2], edges[1::2])

    @classmethod
    def from_rle(cls, rle: Any) -> Self:
        """From either kind of COCO run lengths: text, or a list of numbers."""
        height, width = rle["size"]
        if isinstance(rle["counts"], list):
            if min(rle["counts"]) < 0 or sum(rle["counts"]) != height * width:
                raise ValueError("the run lengths do not add up to the mask's size")
            rle = coco.frPyObjects(rle, height, width)
        x, y, columns, rows = map(int, coco.toBbox(rle))
        window = coco.decode(rle)[y : y + rows, x : x + columns]
        return cls.from_bitmap(window.astype(bool), (width, height), x, y)

    @classmethod
    def from_polygons(cls, polygons: Sequence[Floats], size: Size) -> Self:
        """The union of (N, 2) outlines, filled by COCO's rule."""
        points = np.concatenate(polygons)
        x, y = np.clip(np.floor(points.min(0)) - 1, 0, np.subtract(size, 1)).astype(int).tolist()
        columns, rows = np.clip(np.ceil(points.max(0)) + 1, (x + 1, y + 1), size) - (x, y)
        outlines: Any = [(polygon - (x, y)).ravel().tolist() for polygon in polygons]
        parts: Any = coco.frPyObjects(outlines, int(rows), int(columns))
        return cls.from_bitmap(coco.decode(coco.merge(parts)).astype(bool), size, x, y)

    @classmethod
    def from_outlines(cls, polygons: Sequence[Polygon], size: Size) -> Self:
        """The inverse of `to_polygons`: a run starts or stops where a ring cuts a column."""
        edges = [np.empty(0, np.int64)]
        for ring in (ring for part in polygons for ring in (part["outer"], *part["holes"])):
            for (x0, y0), (x1, y1) in map(sorted, pairwise([*ring, ring[0]])):
                columns = np.arange(math.ceil(x0 - 0.5), math.ceil(x1 - 0.5))
                rows = np.interp(columns + 0.5, (x0, x1), (y0, y1)).round().astype(np.int64)
                edges.append(columns * size[1] + rows)
        ordered = np.sort(np.concatenate(edges))
        return cls(size, ordered[::2], ordered[1::2])

    @classmethod
    def from_logits(cls, logits: Floats, box: Box, size: Size) -> Self:
        """Stretch a small grid over `box` and keep the pixels whose centres come out positive."""
        x, across = _bilinear_weights(box[0], box[2], logits.shape[1], size[0])
        y, down = _bilinear_weights(box[1], box[3], logits.shape[0], size[1])
        by_column = across @ logits.T
        bitmap = np.empty((len(across), len(down)), bool)
        for first in range(0, len(across), 256):  # in strips, to keep the floats small
            bitmap[first : first + 256] = by_column[first : first + 256] @ down.T > 0
        return cls.from_bitmap(bitmap.T, size, x, y)

    @cached_property
    def area(self) -> int:
        return int((self.stops - self.starts).sum())

    @cached_property
    def box(self) -> tuple[int, int, int, int]:
        """The tightest box; all zeros for an empty mask."""
        if not self.area:
            return 0, 0, 0, 0
        columns, tops = np.divmod(self.starts, self.size[1])
        bottoms = tops + self.stops - self.starts
        return int(columns[0]), int(tops.min()), int(columns[-1]) + 1, int(bottoms.max())

    def window(self) -> Bitmap:
        """The pixels inside `box`."""
        x0, y0, x1, y1 = self.box
        columns, tops = np.divmod(self.starts, self.size[1])
        flips = np.zeros((x1 - x0, y1 - y0 + 1), bool)
        flips[columns - x0, tops - y0] = True
        flips[columns - x0, tops - y0 + self.stops - self.starts] = True
        return np.logical_xor.accumulate(flips, axis=1)[:, :-1].T

    def to_array(self) -> Bitmap:
        """(height, width) booleans for the whole photo."""
        x0, y0, x1, y1 = self.box
        bitmap = np.zeros(self.size[::-1], bool)
        bitmap[y0:y1, x0:x1] = self.window()
        return bitmap

    def to_rle(self) -> Rle:
        width, height = self.size
        edges, times = np.unique(np.concatenate([self.starts, self.stops]), return_counts=True)
        edges = edges[(times == 1) & (edges < width * height)]  # runs that touch are one run
        counts = np.diff(edges, prepend=0, append=width * height)
        runs: Any = {"size": [height, width], "counts": counts.tolist()}
        packed: Any = coco.frPyObjects(runs, height, width)
        return {"size": [height, width], "counts": packed["counts"].decode()}

    def to_polygons(self) -> list[Polygon]:
        """Outlines that pass between the centres of the pixels inside and those outside."""
        return trace(self.starts, self.stops, self.size[1])

    def overlap(self, other: Mask) -> int:
        """The number of pixels in both masks."""
        edges = np.concatenate([self.starts, other.starts, self.stops, other.stops])
        order = np.argsort(edges, kind="stable")
        depth = np.cumsum(np.where(order < len(edges) // 2, 1, -1))
        return int(np.diff(edges[order])[depth[:-1] == 2].sum())

    def iou(self, other: Mask) -> float:
        shared = self.overlap(other)
        return shared / max(self.area + other.area - shared, 1)


def _bilinear_weights(start: float, stop: float, cells: int, limit: int) -> tuple[int, Floats]:
    """The first pixel that `cells` stretched over a span cover, and (pixels, cells) weights."""
    first, last = max(math.ceil(start - 0.5), 0), min(math.ceil(stop - 0.5), limit)
    centres = (np.arange(first, last) + 0.5 - start) * cells / max(stop - start, 1e-6) - 0.5
    distances = np.abs(centres.clip(0, cells - 1)[:, None] - np.arange(cells))
    return first, np.maximum(1 - distances, 0).astype(np.float32)
