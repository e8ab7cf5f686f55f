from collections import Counter

import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from idrl.optimize.space import Choice, Range, Space

from idrl import IdrlError


@given(st.integers(1, 999), st.integers(1, 10**6), st.booleans(), st.booleans(), st.floats(0, 1))
def test_every_point_of_the_cube_is_a_value_that_optuna_accepts(low, span, log, integer, share):
    space = Space({"x": Range(low=low, high=low + span, log=log, integer=integer)})
    params = space.at(np.array([share]))
    optuna.create_trial(params=params, distributions=space.distributions, value=0)
    assert isinstance(params["x"], int) == integer


def test_integers_and_choices_are_equally_likely_and_a_log_range_is_even_by_decades():
    shares = (np.arange(300) + 0.5) / 300
    for dimension in Range(low=1, high=3, integer=True), Choice(choices=["a", True, 2.5]):
        assert [*Counter(map(dimension.at, shares)).values()] == [100] * 3
    assert Range(low=1e-5, high=1e-1, log=True).at(0.25) == pytest.approx(1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names nothing"),
        ("x = [1, 2]", "must be like"),
        ("[detector]\nx = { low = 1, high = 2 }", "must be like"),
        ("x = { low = 2, high = 1 }", "low must be below high"),
        ("x = { low = 0, high = 1, log = true }", "above 0"),
        ("x = { low = 0.5, high = 3, integer = true }", "whole ends"),
        ("x = { low = 0, high = 1, lgo = true }", "x.lgo"),
        ("x = { low = 0, high = inf }", "finite"),
        ("x = { choices = [] }", "at least 1"),
        ("x = { low = 0,5 }", "not valid"),
    ],
)
def test_a_wrong_space_is_named(tmp_path, text, message):
    (tmp_path / "space.toml").write_text(text)
    with pytest.raises(IdrlError, match=message):
        Space.read(tmp_path / "space.toml")
