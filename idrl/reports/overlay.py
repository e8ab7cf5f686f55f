"""Draws masks and labels on a photo."""

import io
import math
from collections.abc import Sequence

import numpy as np
from anyascii import anyascii
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from idrl.core.arrays import Size
from idrl.core.masks import Mask
from idrl.core.result import Result, WasteObject
from idrl.io.photos import Limits, Photo, read_photo

_COLOURS = {
    "cardboard": "#f2a65a",
    "glass": "#5ee08a",
    "metal": "#6ec6ff",
    "paper": "#ffe95c",
    "plastic": "#ff7ad9",
    "trash": "#ff7b6b",
}
_OPACITY = [0, *[255] * 254, 77]
"""By a blurred mask's value: nothing outside, a solid edge, a tint inside."""


def draw_overlay(photo: Photo, objects: Sequence[WasteObject], side: int = 1600) -> Image.Image:
    """The upright photo, shrunk to `side` pixels if longer, with each object outlined and named.

    An object that needs review says so, in colour on black. Time and memory follow `side`.
    """
    picture = photo.shrunk(side)
    line = max(round(max(picture.size) / 800), 1)
    corners = []
    for found in objects:
        shape, corner = _shape(found.mask, picture.size, line)
        opacity = shape.filter(ImageFilter.BoxBlur(line)).point(_OPACITY)
        picture.paste(label_colour(found.label), corner, opacity)
        corners.append(corner)

    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(max(max(picture.size) // 64, 12))
    for found, (x, y) in zip(objects[::-1], corners[::-1], strict=True):  # the surest on top
        name = anyascii(found.label)  # Pillow's font has no other letters
        text = f"{name} {found.confidence:.0%}{' review' if found.needs_review else ''}"
        colour = label_colour(found.label)
        ink, paper = (colour, "black") if found.needs_review else ("black", colour)
        _, _, width, height = pen.textbbox((2 * line, line), text, font)
        left, top = max(min(x, picture.width - width - 2 * line), 0), max(y - height - line, 0)
        pen.rectangle((left, top, left + width + 2 * line, top + height + line), paper)
        pen.text((left + 2 * line, top + line), text, ink, font)
    return picture


def overlay_jpeg(photo: Photo, objects: Sequence[WasteObject], side: int = 1600) -> bytes:
    """The overlay as a file's content, which holds none of the photo's metadata."""
    buffer = io.BytesIO()
    draw_overlay(photo, objects, side).save(buffer, "JPEG", quality=88, subsampling=0)
    return buffer.getvalue()


def notebook_jpeg(result: Result) -> bytes | None:
    if result.preview is None:
        return None
    photo = read_photo(result.preview, Limits(math.inf, math.inf))  # the pipeline has accepted it
    return overlay_jpeg(photo, result.objects, min(max(result.width, result.height), 1024))


def label_colour(label: str) -> str:
    """A CSS colour that depends on the label alone."""
    hue = 0
    for letter in label:
        hue = (hue * 31 + ord(letter)) % 360
    return _COLOURS.get(label, f"hsl({hue}, 90%, 70%)")


def _shape(mask: Mask, size: Size, margin: int) -> tuple[Image.Image, tuple[int, int]]:
    """The mask's window in a picture of `size`, and its top left corner, straight from the runs.

    A pixel is set if any of the mask falls in it, so that no small object vanishes.
    """
    (width, height), (full_width, full_height) = size, mask.size
    columns, tops = np.divmod(mask.starts, full_height)
    bottoms = -((mask.starts - mask.stops - tops) * height // full_height)
    columns, tops = columns * width // full_width, tops * height // full_height
    x, y = int(columns.min(initial=width)) - margin, int(tops.min(initial=height)) - margin
    columns, tops, bottoms = columns - x, tops - y, bottoms - y
    steps = np.zeros((bottoms.max(initial=0) + margin, columns.max(initial=0) + margin + 1), "i4")
    np.add.at(steps, (tops, columns), 1)
    np.add.at(steps, (bottoms, columns), -1)
    return Image.fromarray(steps.cumsum(0, "i4") > 0).convert("L"), (x, y)
