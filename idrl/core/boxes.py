"""Box geometry. Boxes are (N, 4) floats, x0 y0 x1 y1."""

from collections.abc import Callable

import numpy as np

from idrl.core.arrays import Box, Floats, Indices, Size


def box_areas(boxes: Floats) -> Floats:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def box_intersections(first: Floats, second: Floats) -> Floats:
    """(N, M) areas that each pair shares."""
    a, b = first.T[:, :, None], second.T[:, None, :]
    width = np.minimum(a[2], b[2]) - np.maximum(a[0], b[0])
    height = np.minimum(a[3], b[3]) - np.maximum(a[1], b[1])
    shared: Floats = np.maximum(width, 0) * np.maximum(height, 0)
    return shared


def box_iou(first: Floats, second: Floats) -> Floats:
    """(N, M) intersection over union."""
    shared = box_intersections(first, second)
    union = box_areas(first)[:, None] + box_areas(second)[None] - shared
    iou: Floats = shared / np.maximum(union, 1e-9)
    return iou


def suppress(clashes: Callable[[int], np.ndarray], scores: Floats) -> Indices:
    """Greedy suppression: what survives, best first, given a row of whom each one removes."""
    removed = np.zeros(len(scores), bool)
    kept = []
    for index in np.argsort(-scores, kind="stable").tolist():
        if not removed[index]:
            kept.append(index)
            removed |= clashes(index)
    return np.array(kept, np.int64)


def nms(boxes: Floats, scores: Floats, max_iou: float) -> Indices:
    return suppress(lambda index: box_iou(boxes[index, None], boxes)[0] > max_iou, scores)


def clip_box(box: Box, size: Size) -> Box:
    x0, y0, x1, y1 = box
    width, height = size
    return (
        min(max(x0, 0), width),
        min(max(y0, 0), height),
        min(max(x1, 0), width),
        min(max(y1, 0), height),
    )
