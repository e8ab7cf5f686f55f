"""The smart bin: an event for each item that is put down before a fixed camera."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image

from idrl.core.arrays import Bitmap, Box, Floats
from idrl.core.result import Classification
from idrl.inference.pipeline import Pipeline
from idrl.io.photos import read_photo
from idrl.io.video import Frame

log = logging.getLogger(__name__)

FORMAT = 1

_GRID = 64, 48
_LEAST_CHANGE = 18
_LEAST_CELLS = 8


def watch(pipeline: Pipeline, frames: Iterable[Frame], still: float) -> Iterator[dict[str, object]]:
    """The first still view is the empty tray. After an item, the tray must be seen empty again."""
    empty, armed, count = None, True, 0
    for frame, view, settled in _views(frames, still):
        if empty is None:
            empty = view if settled else None
        elif (changed := _changed(view, empty)).sum() < _LEAST_CELLS:
            empty, armed = view if settled else empty, True
        elif settled:
            photo, box = read_photo(frame.pixels), _box(changed, frame)
            [verdict] = pipeline.classifier.judge(photo, [box])
            if not verdict.is_waste:
                log.info("at %.1f s the view changed, but shows no waste", frame.time)
                empty, armed = view, True
            elif armed:
                armed, count = False, count + 1
                model, name = pipeline.manifest.name, pipeline.bin(verdict)
                said = Classification(**vars(verdict), source=None, model=model, bin=name).to_dict()
                event = {
                    "event": "item",
                    "format": FORMAT,
                    "id": count,
                    "time": round(frame.time, 3),
                }
                yield event | {key: value for key, value in said.items() if key != "source"}


def _views(frames: Iterable[Frame], still: float) -> Iterator[tuple[Frame, Floats, bool]]:
    """Each frame, its small copy, and whether the picture has just been still for long enough."""
    resting, since, told = None, 0.0, False
    for frame in frames:
        small = Image.fromarray(frame.pixels).resize(_GRID, Image.Resampling.BOX)
        view = np.asarray(small, np.float32)
        if resting is None or _changed(view, resting).sum() >= _LEAST_CELLS / 2:
            resting, since, told = view, frame.time, False
        settled = not told and frame.time - since >= still
        told |= settled
        yield frame, view, settled


def _changed(view: Floats, before: Floats) -> Bitmap:
    """Cell by cell, allowing for a change of light or exposure."""
    gain = np.median((view + 1) / (before + 1), axis=(0, 1)).clip(0.7, 1.4)
    changed: Bitmap = np.abs(view - before * gain).max(2) > _LEAST_CHANGE
    return changed


def _box(changed: Bitmap, frame: Frame) -> Box:
    rows, columns = changed.nonzero()
    cells = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    x0, y0, x1, y1 = (np.tile(np.divide(frame.size, _GRID), 2) * cells).tolist()
    return x0, y0, min(x1, frame.size[0]), min(y1, frame.size[1])
