import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco

from idrl.core.masks import Mask

bitmaps = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=14))


@given(bitmaps)
def test_a_mask_keeps_its_pixels_area_and_box(bitmap):
    mask = Mask.from_bitmap(bitmap)
    x, y, width, height = coco.toBbox(coco.encode(np.asfortranarray(bitmap, np.uint8)))
    assert np.array_equal(mask.to_array(), bitmap)
    assert (mask.area, mask.box) == (bitmap.sum(), (x, y, x + width, y + height))


@given(bitmaps)
def test_polygons_give_back_the_very_mask(bitmap):
    mask = Mask.from_bitmap(bitmap)
    assert Mask.from_outlines(mask.to_polygons(), mask.size).to_rle() == mask.to_rle()


@given(bitmaps, st.tuples(*[st.integers(0, 3)] * 4))
def test_run_lengths_from_a_window_equal_pycocotools_on_the_whole_photo(window, margins):
    top, bottom, left, right = margins
    whole = np.pad(window, ((top, bottom), (left, right)))
    rle = Mask.from_bitmap(window, whole.shape[::-1], left, top).to_rle()
    assert rle["counts"].encode() == coco.encode(np.asfortranarray(whole, np.uint8))["counts"]
    assert np.array_equal(Mask.from_rle(rle).to_array(), whole)


@given(bitmaps)
def test_polygons_enclose_exactly_the_centres_of_the_masks_pixels(bitmap):
    y, x = np.indices(bitmap.shape) + 0.5 + 1e-3
    inside = np.zeros_like(bitmap)
    for part in Mask.from_bitmap(bitmap).to_polygons():
        for ring in part["outer"], *part["holes"]:
            for (x0, y0), (x1, y1) in zip(ring, np.roll(ring, 1, 0), strict=True):
                if y0 != y1:
                    inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    assert np.array_equal(inside, bitmap)


@given(arrays(bool, (2, 7, 9)))
def test_overlap_counts_the_shared_pixels(pair):
    assert Mask.from_bitmap(pair[0]).overlap(Mask.from_bitmap(pair[1])) == pair.all(0).sum()


@given(arrays(float, (5, 2), elements=st.integers(-40, 240).map(lambda n: n / 4)))
def test_a_polygon_is_filled_as_pycocotools_fills_it(points):
    expected = coco.decode(coco.frPyObjects([points.ravel().tolist()], 40, 50))[..., 0]
    # Its rounding of points on a boundary depends on where the polygon lies.
    assert (Mask.from_polygons([points], (50, 40)).to_array() != expected).sum() <= 3


def test_each_hole_belongs_to_the_part_around_it():
    rings = np.abs(np.indices((13, 13)) - 6).max(0) % 2 == 0
    parts = Mask.from_bitmap(rings).to_polygons()
    spans = [[np.ptp(ring) for ring in (part["outer"], *part["holes"])] for part in parts]
    assert spans == [[13, 11], [9, 7], [5, 3], [1]]


def test_memory_for_the_polygons_of_a_48_megapixel_object_follows_its_outline():
    mask = Mask.from_logits(np.pad(np.ones((26, 26)), 1) - 0.5, (0, 0, 8000, 6000), (8000, 6000))
    tracemalloc.start()
    assert len(mask.to_polygons()) == 1
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20e6


def test_a_ring_keeps_its_hole_and_a_cut_object_both_parts():
    logits = np.full((28, 28), -5.0)
    logits[2:26, 2:14] = logits[2:26, 20:26] = 5
    logits[8:20, 6:10] = -5
    parts = Mask.from_logits(logits, (100, 50, 380, 330), (641, 479)).to_polygons()
    assert sorted(len(part["holes"]) for part in parts) == [0, 1]


@pytest.mark.parametrize(
    ("frame", "box"),
    [((10, 20, 38, 48), (17, 27, 31, 41)), ((-14, 465.4, 14, 493.4), (0, 472, 7, 479))],
)
def test_a_pasted_mask_lands_on_the_pixel_and_stays_in_the_photo(frame, box):
    logits = np.pad(np.full((14, 14), 5.0), 7, constant_values=-5)
    assert Mask.from_logits(logits, frame, (641, 479)).box == box


def test_memory_for_a_hundred_masks_on_48_megapixels_follows_their_boxes():
    logits = np.pad(np.ones((20, 20)), 4, constant_values=-1)
    tracemalloc.start()
    frames = [(70 * n, 50 * n, 70 * n + 600, 50 * n + 600) for n in range(100)]
    masks = [Mask.from_logits(logits, frame, (8000, 6000)) for frame in frames]
    assert all(mask.to_rle()["counts"] for mask in masks)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10e6
