"""Masks and labels, drawn on the photo."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image, ImageColor

from idrl import WasteObject
from idrl.core.masks import Mask
from idrl.io.photos import read_photo
from idrl.reports.overlay import draw_overlay, label_colour

GREY = 90, 90, 90


def ring(size, x, y, side, label="glass", needs_review=False):
    bitmap = np.ones((side, side), bool)
    bitmap[side // 3 : -side // 3, side // 3 : -side // 3] = False
    return WasteObject(label, 0.9, needs_review, 0.9, Mask.from_bitmap(bitmap, size, x, y))


@pytest.mark.parametrize("label", ["glass", "玻璃 <b>"])
@pytest.mark.parametrize("scale", [1, 5])
def test_the_tint_lies_on_the_mask_and_leaves_its_hole(scale, label):
    size = 400 * scale, 300 * scale
    found = ring(size, 100 * scale, 120 * scale, 90 * scale, label)
    picture = draw_overlay(read_photo(Image.new("RGB", size, GREY)), [found], side=400)
    changed = (np.asarray(picture) != GREY).any(2)
    assert picture.size == (400, 300)
    assert changed[120:210, 100:130].all() and not changed[153:177, 133:157].any()
    assert not (changed[212:].any() or changed[:, :98].any() or changed[120:, 192:].any())
    assert picture.getpixel((100, 160)) == ImageColor.getrgb(label_colour(label))


def test_review_is_marked_and_a_corners_label_stays_in_the_picture():
    photo = read_photo(Image.new("RGB", (400, 300), GREY))
    sure, unsure = (
        np.asarray(draw_overlay(photo, [ring(photo.size, 394, 0, 6, needs_review=review)]))
        for review in (False, True)
    )
    assert tuple(sure[0, 360]) == ImageColor.getrgb(label_colour("glass"))
    assert tuple(unsure[0, 360]) == (0, 0, 0)


def test_labels_in_other_alphabets_can_be_told_apart(monkeypatch):
    monkeypatch.setattr("idrl.reports.overlay.label_colour", lambda _: "red")
    photo = read_photo(Image.new("RGB", (400, 300), GREY))
    drawn = [draw_overlay(photo, [ring(photo.size, 50, 50, 30, n)]) for n in ("банка", "пакет")]
    assert drawn[0] != drawn[1]


def test_a_huge_mask_is_never_drawn_at_full_size(encode):
    photo = read_photo(encode(Image.new("RGB", (6000, 6000), GREY)))
    found = ring(photo.size, 0, 0, 6000)
    tracemalloc.start()
    draw_overlay(photo, [found], side=400)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000 * 6000 / 4
