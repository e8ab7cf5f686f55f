"""How hard the detector looks: once and small, once, or also at overlapping tiles."""

import math
from collections.abc import Iterator

import numpy as np

from idrl.core.arrays import Box, Size
from idrl.core.options import Profile
from idrl.inference.detector import MAX_OBJECTS, Detection, Detector, one_per_object
from idrl.io.photos import Photo

OBJECT_CAPS: dict[Profile, int] = {"fast": MAX_OBJECTS, "default": MAX_OBJECTS, "thorough": 1600}

_FAST_SHARE = 0.49
_OVERLAP = 0.25
_MAX_ZOOM = 5
_LEAST_ZOOM = 1.4


def search(
    detector: Detector, photo: Photo, profile: Profile, pixels: int, least: float
) -> list[Detection]:
    """Every object that scores `least` or more, best first."""
    finest = min(math.sqrt(photo.size[0] * photo.size[1] / pixels), _MAX_ZOOM)
    if profile != "thorough" or finest < _LEAST_ZOOM:
        share = _FAST_SHARE if profile == "fast" else 1
        return detector.find(photo, photo.box, round(pixels * share), least)

    # Finest first, so that the photo is decoded once. An object that is too large to lie whole in
    # a tile of one level does so at a coarser one, so there is never a mask to stitch.
    zooms = [finest, math.sqrt(finest), 1] if finest > 2.5 else [finest, 1]
    found, smallest = [], 0.0
    for zoom in zooms:
        for tile in tiles(photo.size, zoom):
            found += [
                detection
                for detection in detector.find(photo, tile, pixels, least)
                if _extent(detection) >= smallest and not _is_cut(detection, tile, photo.size)
            ]
        smallest = 0.6 * _OVERLAP * min(photo.size) / zoom  # the finer level saw these better
    return one_per_object(found)


def tiles(size: Size, zoom: float) -> Iterator[Box]:
    """Tiles `zoom` times smaller than the photo, which cover it and overlap by a quarter."""
    count = math.ceil((zoom - _OVERLAP) / (1 - _OVERLAP) - 1e-9)
    width, height = (math.ceil(side / zoom) for side in size)
    for y in np.linspace(0, size[1] - height, count).round().tolist():
        for x in np.linspace(0, size[0] - width, count).round().tolist():
            yield x, y, x + width, y + height


def _extent(detection: Detection) -> int:
    x0, y0, x1, y1 = detection.mask.box
    return max(x1 - x0, y1 - y0)


def _is_cut(detection: Detection, tile: Box, size: Size) -> bool:
    """Whether it reaches an edge of the tile that is not an edge of the photo."""
    reach = 0.01 * max(tile[2] - tile[0], tile[3] - tile[1])
    gaps = np.subtract(detection.mask.box, tile) * (1, 1, -1, -1)
    return bool(((gaps < reach) & np.not_equal(tile, (0, 0, *size))).any())
