"""Reads data sets for the benchmarks, with TACO's categories mapped to the six materials."""

from pathlib import Path

from idrl.io.datasets.formats import Reader
from idrl.io.datasets.samples import Sample
from idrl.training.mining import as_served

_LABEL_MAP = Path(__file__).parents[1] / "recipe" / "taco-labels.csv"


def read_materials(*paths: Path) -> list[Sample]:
    return Reader(label_map=_LABEL_MAP).read(paths)


def read_scored(*paths: Path) -> list[Sample]:
    """Only the objects that a top-1 counts, and the photos that have one."""
    return [large for each in read_materials(*paths) if (large := as_served(each, [])).labelled]
