import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from idrl import IdrlError
from idrl.core.counting_line import CountingLine

points = st.tuples(st.integers(-50, 50), st.integers(-50, 50))


@given(points, points, st.floats(-1, 2), st.floats(0.1, 9), st.floats(0.1, 9), st.booleans())
def test_a_move_crosses_only_between_the_ends(first, last, along, before, after, back):
    assume(first != last and min(abs(along), abs(along - 1)) > 1e-6)
    line = CountingLine(*first, *last)
    dx, dy = last[0] - first[0], last[1] - first[1]

    def point(across):
        across = -across if back else across
        return first[0] + along * dx + across * dy, first[1] + along * dy - across * dx

    share = line.crossing(point(-before), point(after))
    assert share == (pytest.approx(before / (before + after)) if 0 < along < 1 else None)
    assert line.crossing(point(before), point(after)) is None


def test_reaching_the_line_is_crossing_it_and_leaving_it_is_not():
    line = CountingLine(5, 0, 5, 9)
    assert (line.crossing((1, 1), (5, 1)), line.crossing((5, 1), (9, 1))) == (1, None)


@pytest.mark.parametrize(
    "text", ["1,2,3", "a,b,c,d", "5,5,5,5", "0,0,nan,9", "0,0,inf,9", ".5,0,.5,1"]
)
def test_what_is_no_line_is_refused(text):
    with pytest.raises(IdrlError, match="X0,Y0,X1,Y1"):
        CountingLine.parse(text)


@pytest.mark.parametrize("text", ["700,0,700,480", "0,0,0,480", "9,500,9,900", "-50,9,9,-50"])
def test_a_line_that_misses_the_picture_is_refused(text):
    with pytest.raises(IdrlError, match="640×480"):
        CountingLine.parse(text).require_within((640, 480))
