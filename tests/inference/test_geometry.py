"""How photos are sized and tiled, and how duplicate masks are told from neighbours."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idrl.core.masks import Mask
from idrl.inference.cores import usable_cores
from idrl.inference.detector import Detection, one_per_object, padded, working_size
from idrl.inference.profiles import tiles

sides = st.integers(1, 60_000)


def block(x, y, width, height, score):
    return Detection(Mask.from_bitmap(np.ones((height, width), bool), (200, 200), x, y), score)


@given(sides, sides)
def test_no_shape_costs_much_more_than_the_usual_one(width, height):
    columns, rows = working_size((width, height), 640 * 480)
    _, rows, columns, _ = padded(np.zeros((rows, columns, 3), np.uint8)).shape
    assert rows % 32 == columns % 32 == 0 and rows * columns <= 2.1 * 640 * 480


@given(
    st.integers(700, 9000),
    st.integers(700, 9000),
    st.floats(1.4, 4),
    st.floats(0, 1),
    st.floats(0, 1),
)
def test_an_object_within_the_overlap_lies_whole_in_some_tile(width, height, zoom, across, down):
    wide, high = width / zoom / 4 - 2, height / zoom / 4 - 2
    x, y = across * (width - wide), down * (height - high)
    assert any(
        0 <= x0 <= x
        and 0 <= y0 <= y
        and x + wide - 1e-6 <= x1 <= width
        and y + high - 1e-6 <= y1 <= height
        for x0, y0, x1, y1 in tiles((width, height), zoom)
    )


def test_a_duplicate_and_a_large_part_go_while_a_neighbour_and_a_cap_stay():
    bottle, neighbour, cap = (
        block(0, 0, 100, 40, 0.9),
        block(95, 0, 60, 40, 0.8),
        block(0, 15, 8, 8, 0.5),
    )
    duplicate, half = block(4, 2, 100, 40, 0.7), block(0, 0, 50, 40, 0.6)
    assert one_per_object([half, cap, duplicate, neighbour, bottle]) == [bottle, neighbour, cap]


@pytest.mark.parametrize(("quota", "cores"), [("250000 100000", 3), ("max 100000", 16)])
def test_threads_follow_the_containers_quota(tmp_path, monkeypatch, quota, cores):
    monkeypatch.setattr("os.process_cpu_count", lambda: 16)
    (tmp_path / "cpu.max").write_text(quota)
    assert usable_cores(tmp_path) == cores
