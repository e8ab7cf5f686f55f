"""The line across a belt at which objects are counted."""

import math
from dataclasses import astuple, dataclass
from typing import Self

from idrl.core.arrays import Size
from idrl.core.errors import ErrorCode, IdrlError

type Point = tuple[float, float]


@dataclass(frozen=True)
class CountingLine:
    x0: float
    y0: float
    x1: float
    y1: float

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            line = cls(*map(float, text.split(",")))
            if 2 <= line.length < math.inf:
                return line
        except TypeError, ValueError:
            pass
        raise IdrlError(
            ErrorCode.BAD_OPTION,
            f"--line takes two different points in pixels, X0,Y0,X1,Y1: {text}",
        )

    @property
    def length(self) -> float:
        return math.hypot(self.x1 - self.x0, self.y1 - self.y0)

    def scaled(self, factor: float) -> Self:
        return type(self)(*(factor * value for value in astuple(self)))

    def across(self, dx: float, dy: float) -> float:
        """How far a move goes at right angles to the line, with a sign for the way."""
        return (dx * (self.y1 - self.y0) - dy * (self.x1 - self.x0)) / self.length

    def offset(self, point: Point) -> float:
        return self.across(point[0] - self.x0, point[1] - self.y0)

    def crossing(self, start: Point, end: Point) -> float | None:
        """The share of a move at which it reaches the line, if it does so between the two ends."""
        before, after = self.offset(start), self.offset(end)
        if not before or before * after > 0:
            return None
        share = before / (before - after)
        x, y = (a + share * (b - a) for a, b in zip(start, end, strict=True))
        along = (x - self.x0) * (self.x1 - self.x0) + (y - self.y0) * (self.y1 - self.y0)
        return share if 0 <= along <= self.length**2 else None

    def require_within(self, size: Size) -> None:
        """A line that misses the picture would count nothing, and say nothing."""
        width, height = size
        sides = [self.offset((x, y)) for x in (0, width) for y in (0, height)]
        xs, ys = sorted((self.x0, self.x1)), sorted((self.y0, self.y1))
        overlaps = xs[0] < width and xs[1] > 0 and ys[0] < height and ys[1] > 0
        if not (overlaps and min(sides) < 0 < max(sides)):
            raise IdrlError(
                ErrorCode.BAD_OPTION, f"--line does not pass through the {width}×{height} picture"
            )
