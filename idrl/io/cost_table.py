"""Reads what each kind of mistake costs a user."""

import math
from pathlib import Path

from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.labels import tidy_label
from idrl.io.tables import read_table


def read_costs(path: Path) -> dict[str, dict[str, float]]:
    """From a table of `true,named,cost`."""
    costs: dict[str, dict[str, float]] = {}
    for row in read_table(path, ("true", "named", "cost")):
        true, named = tidy_label(row["true"]), tidy_label(row["named"])
        place = f"{path}: {row['true']!r} named {row['named']!r}"
        if not (true and named):
            raise IdrlError(ErrorCode.BAD_DATA, f"{place} lacks a label; remove any row of totals")
        try:
            cost = float(row["cost"])
        except ValueError:
            cost = math.nan
        if not 0 <= cost < math.inf:
            raise IdrlError(
                ErrorCode.BAD_DATA, f"{place} costs {row['cost']!r}; give a number such as 2.5"
            )
        if costs.setdefault(true, {}).setdefault(named, cost) != cost:
            raise IdrlError(ErrorCode.BAD_DATA, f"{place} has two costs")
    if not costs:
        raise IdrlError(ErrorCode.BAD_DATA, f"{path} lists no cost")
    return costs
