"""Traces a mask's outlines from its runs, in time and memory that follow their length."""

from typing import TypedDict

import numpy as np

from idrl.core.arrays import Floats, Indices

_STEPS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
_EAST, _SOUTH, _WEST, _NORTH = range(4)


class Polygon(TypedDict):
    """One connected part. Each ring is a list of x, y."""

    outer: list[list[float]]
    holes: list[list[list[float]]]


def trace(starts: Indices, stops: Indices, height: int) -> list[Polygon]:
    """Rings through the middles of the pixel sides that part the mask from the rest."""
    origins, headings = _sides(starts, stops, height)
    following = _following(origins, headings, height).tolist()
    middles, runs = origins + _STEPS[headings] / 2, len(starts)
    polygons: list[Polygon] = []
    owners: dict[int, Polygon] = {}
    # From the top down, an outer ring is first met at a run's top, and a hole at a run's bottom.
    for first in np.argsort(origins[: 2 * runs, 1], stable=True).tolist():
        if first in owners:
            continue
        ring = [first]
        while (side := following[ring[-1]]) != first:
            ring.append(side)
        if first < runs:
            polygons.append(owner := Polygon(outer=_corners(middles[ring]), holes=[]))
        else:
            (owner := owners[first - runs])["holes"].append(_corners(middles[ring]))
        owners |= dict.fromkeys(ring, owner)
    return polygons


def _sides(starts: Indices, stops: Indices, height: int) -> tuple[Indices, Indices]:
    """Each side's (x, y) origin and heading, with the mask on its right. Tops, bottoms, others."""
    changes = np.sort(np.concatenate([starts, stops, starts + height, stops + height]))
    lengths = changes[1::2] - changes[::2]  # where a column differs from the one before it
    pixels = np.repeat(changes[1::2] - lengths.cumsum(), lengths) + np.arange(lengths.sum())
    inside = starts.searchsorted(pixels, "right") > stops.searchsorted(pixels, "right")
    (columns, tops), (x, y) = np.divmod(starts, height), np.divmod(pixels, height)
    origins = np.hstack([(columns, tops), (columns + 1, tops + stops - starts), (x, y + inside)])
    level = np.repeat([_EAST, _WEST], len(starts))
    return origins.T, np.concatenate([level, np.where(inside, _NORTH, _SOUTH)])


def _following(origins: Indices, headings: Indices, height: int) -> Indices:
    """The side after each. A right turn wins, so pixels that meet at a corner stay apart."""
    scale = 4 * (height + 1), 4
    keys, ends = origins @ scale + headings, (origins + _STEPS[headings]) @ scale
    order, following = keys.argsort(), np.empty_like(keys)
    for turn in -1, 0, 1:
        wanted = ends + (headings + turn) % 4
        found = order[keys.searchsorted(wanted, sorter=order) % len(keys)]
        following = np.where(keys[found] == wanted, found, following)
    return following


def _corners(ring: Floats) -> list[list[float]]:
    before, after = ring - np.roll(ring, 1, axis=0), np.roll(ring, -1, axis=0) - ring
    corners: list[list[float]] = ring[
        before[:, 0] * after[:, 1] != before[:, 1] * after[:, 0]
    ].tolist()
    return corners
