"""The first stage: runs Mask R-CNN's three networks and gives one mask for each object."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from idrl.core.arrays import Box, Pixels, Size
from idrl.core.boxes import box_intersections, nms, suppress
from idrl.core.masks import Mask
from idrl.inference.crops import GREY
from idrl.inference.network import Network
from idrl.io.photos import Photo

MAX_OBJECTS = 100
WEAK_SCORE = 0.33
"""Below this a photo has dozens of detections, nearly all of them false."""

_LEAST_PROPOSAL = 0.03
_MAX_PROPOSALS = 300
_MAX_ENLARGEMENT = 2
_STRIDE = 32
_LEAST_ROWS, _LEAST_COLUMNS = 128, 160  # as many locations as the proposer gives candidates


@dataclass(frozen=True)
class Detection:
    mask: Mask
    score: float


@dataclass(frozen=True)
class Detector:
    proposer: Network
    box_head: Network
    mask_head: Network

    def find(self, photo: Photo, region: Box, pixels: int, least: float) -> list[Detection]:
        """Objects that score `least` or more in `region`, seen at about `pixels`. Best first.

        An object's score is the geometric mean of its proposal's score, its box's score and its
        mask's estimated IoU.
        """
        x0, y0, x1, y1 = region
        width, height = working_size((round(x1 - x0), round(y1 - y0)), pixels)
        picture = padded(photo.render(region, (width, height)))
        proposed = self.proposer(pixels=picture)
        features, limits = proposed["features"], np.array([width, height] * 2, np.float32)

        strong = proposed["scores"] >= max(_LEAST_PROPOSAL, least**3)
        boxes, scores = proposed["boxes"][strong].clip(0, limits), proposed["scores"][strong]
        if not len(kept := nms(boxes, scores, 0.6)[:_MAX_PROPOSALS]):
            return []

        judged = self.box_head(features=features, proposals=boxes[kept])
        boxes, scores = judged["boxes"].clip(0, limits), scores[kept] * judged["scores"]
        kept = nms(boxes, scores, 0.5)
        if not len(kept := kept[scores[kept] >= least**3]):
            return []

        drawn = self.mask_head(features=features, pixels=picture, boxes=boxes[kept])
        scores = np.cbrt(scores[kept] * drawn["qualities"])
        frames = drawn["frames"] * ([(x1 - x0) / width, (y1 - y0) / height] * 2) + [x0, y0] * 2
        found = [
            Detection(Mask.from_logits(logits, tuple(frame), photo.size), float(score))
            for logits, frame, score in zip(drawn["masks"], frames, scores, strict=True)
            if score >= least
        ]
        return one_per_object([detection for detection in found if detection.mask.area])


def working_size(size: Size, pixels: int) -> Size:
    """The size at which the detector sees a photo: the same area whatever the shape."""
    scale = min(math.sqrt(pixels / (size[0] * size[1])), _MAX_ENLARGEMENT)
    longest = pixels // _LEAST_COLUMNS * 2  # a thin strip is padded, which must not cost much
    scale = min(scale, longest / max(size))
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def one_per_object(found: Sequence[Detection]) -> list[Detection]:
    """Of masks that outline the same thing, or a large part of it, keep the best."""
    boxes = np.array([detection.mask.box for detection in found], float).reshape(-1, 4)
    clashes = np.zeros((len(found), len(found)), bool)
    for first, second in np.argwhere(np.triu(box_intersections(boxes, boxes) > 0, 1)):
        small, large = sorted((found[first].mask, found[second].mask), key=lambda mask: mask.area)
        same = small.area > 0.15 * large.area and small.overlap(large) > 0.6 * small.area
        clashes[first, second] = clashes[second, first] = same
    scores = np.array([detection.score for detection in found])
    return [found[index] for index in suppress(lambda index: clashes[index], scores)]


def padded(pixels: Pixels) -> Pixels:
    """The proposer's input: a batch of one, grown right and down to a multiple of its stride."""
    rows, columns, _ = pixels.shape
    height, width = (math.ceil(side / _STRIDE) * _STRIDE for side in (rows, columns))
    padded = np.empty((1, max(height, _LEAST_ROWS), max(width, _LEAST_COLUMNS), 3), np.uint8)
    padded[0, :rows, :columns] = pixels
    padded[0, rows:] = padded[0, :, columns:] = GREY
    return padded
