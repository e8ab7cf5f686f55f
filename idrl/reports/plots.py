"""Matplotlib plots as pictures for a page."""

import io
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from idrl.reports.page import Picture

_STYLE: dict[Any, object] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "date.converter": "concise",
    "svg.hashsalt": "idrl",
    "svg.fonttype": "none",  # the browser has the fonts for any script
    "text.parse_math": False,  # a user's label may hold dollar signs
}


def plot(draw: Callable[[Figure], object], caption: str, height: float = 3.5) -> Picture:
    """What `draw` puts on a figure of the page's width, `height` inches high."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure((10, height), layout="constrained")
        draw(figure)
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return Picture(svg.getvalue(), "image/svg+xml", caption)
