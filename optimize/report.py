"""What a search leaves for its user: the best settings, and a page of how it went."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import numpy as np
import tomli_w
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from optuna.trial import FrozenTrial, TrialState

from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.files import write_atomically
from idrl.reports.page import Block, Table, render_page
from idrl.reports.plots import plot

from .ledger import Ledger, remark
from .space import Choice, Space
from .trials import Objective

_COLUMNS = 3
_LUCK = (
    "Each trial has its own seed, so part of the best score is luck. Train the first few for "
    "longer, with several seeds, before you trust their order."
)


def write_report(
    ledger: Ledger, objective: Objective, space: Space, out: Path
) -> dict[str, object]:
    """Writes `best.toml` and `report.html`, and returns a summary."""
    trials, sign = ledger.trials, -1 if objective.maximize else 1
    scored = [trial for trial in trials if trial.value is not None]
    if not (ranked := sorted(scored, key=lambda trial: sign * trial.values[0])):
        cause = (
            f"; the first {remark(trials[0])}. Mend that, and name a new folder" if trials else ""
        )
        raise IdrlError(ErrorCode.BAD_DATA, f"no trial gave a score{cause}")
    best, states = ranked[0], Counter(trial.state for trial in trials)
    counts = {
        "complete": len(scored),
        "stopped": states[TrialState.PRUNED],
        "failed": states[TrialState.FAIL],
    }
    tally = ", ".join(f"{count} {state}" for state, count in counts.items())
    outcome = (
        f"Trial {best.number} is the best: {objective.measure} {best.value:.4g}. "
        f"Trials: {tally}, in {timedelta(seconds=round(ledger.spent))}."
    )
    height = 2.6 * math.ceil(len(space.dimensions) / _COLUMNS)
    sections: dict[str, Sequence[Block]] = {
        "Result": [outcome, _table(ranked[:5], space), _LUCK],
        "Convergence": [
            plot(lambda f: _convergence(f, scored, sign), f"Complete trials' {objective.measure}")
        ],
        "Parameters": [
            plot(lambda f: _parameters(f, scored, space), "Darker trials came later", height)
        ],
        "Every trial": [_table(trials, space)],
    }
    write_atomically(out / "best.toml", tomli_w.dumps(objective.config(best.params)).encode())
    write_atomically(out / "report.html", render_page(f"Search: {out.resolve().name}", sections))
    return {"trial": best.number, "value": best.value, "params": best.params, **counts}


def _table(trials: Sequence[FrozenTrial], space: Space) -> Table:
    rows = [
        [t.number, remark(t) or t.value, *(t.params[name] for name in space.dimensions)]
        for t in trials
    ]
    return Table(["trial", "score", *space.dimensions], rows)


def _convergence(figure: Figure, scored: Sequence[FrozenTrial], sign: int) -> None:
    numbers, values = [t.number for t in scored], np.array([t.value for t in scored], float)
    axes = figure.subplots()
    axes.scatter(numbers, values, s=14, label="trial")
    best = sign * np.minimum.accumulate(sign * values)
    axes.step(numbers, best, "C1", where="post", label="best so far")
    axes.set(xlabel="trial", ylabel="score")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()


def _parameters(figure: Figure, scored: Sequence[FrozenTrial], space: Space) -> None:
    rows, values = math.ceil(len(space.dimensions) / _COLUMNS), [t.values[0] for t in scored]
    for place, (name, dimension) in enumerate(space.dimensions.items(), 1):
        axes, tried = figure.add_subplot(rows, _COLUMNS, place), [t.params[name] for t in scored]
        if isinstance(dimension, Choice):
            tried = [dimension.choices.index(value) for value in tried]
            axes.set_xticks(range(len(dimension.choices)), [*map(str, dimension.choices)])
        elif dimension.log:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
        elif dimension.integer:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if not isinstance(dimension, Choice):  # the whole range, which shows what was never tried
            axes.update_datalim([(dimension.low, values[0]), (dimension.high, values[0])])
        axes.scatter(tried, values, 14, [t.number for t in scored], cmap="viridis_r")
        axes.set(xlabel=name, ylabel="score")
