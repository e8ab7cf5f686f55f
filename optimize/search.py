"""Runs a search: replays the finished trials, and gives the rest to workers."""

import logging
import math
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from idrl.core.arrays import Floats
from idrl.workers import Failure, Workers

from .ledger import Ledger, note, remark
from .methods import Method, Opening, first_positions
from .space import Params, Space
from .trials import Score, Screen, Trial

log = logging.getLogger(__name__)

DEFAULT_STEPS = 8
_MOST_STEPS = 10_000
_LATER_COST = 0.7
"""A generation's time as a share of the first one's, where poor trials stop early."""


@dataclass(frozen=True)
class Plan:
    population: int
    seed: int
    steps: int | None = None
    """Generations after the first. If None, as many as fit in `seconds`."""

    seconds: float | None = None


class _Spent(Exception):
    """The trials or the time have run out."""


class Search:
    def __init__(
        self,
        ledger: Ledger,
        workers: Workers[Trial, Score],
        plan: Plan,
        screen: Screen | None = None,
    ) -> None:
        self._ledger, self._workers, self._plan, self._screen = ledger, workers, plan, screen
        self._sign = -1 if ledger.study.direction.name == "MAXIMIZE" else 1
        self._began = time.monotonic() - ledger.spent
        self._asked, self._total = 0, plan.population * (1 + (plan.steps or DEFAULT_STEPS))
        self._finished = sum(trial.state.is_finished() for trial in ledger.trials)
        self._trial_seconds = 0.0

    def run(self, space: Space, method: Method) -> None:
        plan = self._plan
        log.info("trials done before: %d; workers: %d", self._finished, self._workers.count)
        with suppress(_Spent):
            positions = first_positions(space, plan.population, plan.seed)
            losses = self._evaluate([*map(space.at, positions)])
            steps = self._steps()
            self._total = plan.population * (1 + steps)
            method(Opening(space, positions, losses, plan.seed), steps, self._evaluate)

    def _steps(self) -> int:
        """Chosen once and stored, because the swarm's schedule depends on it."""
        plan, study = self._plan, self._ledger.study
        if plan.steps or not plan.seconds:
            return plan.steps or DEFAULT_STEPS
        if "steps" not in study.user_attrs:
            first = self._ledger.spent
            stoppable = any(note(trial, "early") is not None for trial in self._ledger.trials)
            fitting = (plan.seconds - first) / (first * (_LATER_COST if stoppable else 1))
            study.set_user_attr("steps", min(max(int(fitting), 1), _MOST_STEPS))
        return int(study.user_attrs["steps"])

    def _evaluate(self, batch: Sequence[Params]) -> Floats:
        """A generation at a time, so that no trial's bar depends on which worker is faster."""
        losses: list[float] = []
        while len(losses) < len(batch):
            if self._asked >= self._total:
                raise _Spent
            generation = self._asked - self._asked % self._plan.population
            part = batch[len(losses) :][: generation + self._plan.population - self._asked]
            earlier, first = self._ledger.trials[:generation], self._asked
            self._run(dict(enumerate(part, first)), _median(note(t, "early") for t in earlier))
            self._asked += len(part)
            trials = self._ledger.trials[first : self._asked]
            if len(trials) < len(part) or not all(t.state.is_finished() for t in trials):
                log.info("the time is spent; a longer --time goes on from here")
                raise _Spent
            losses += [self._loss(trial, earlier) for trial in trials]
        return np.array(losses)

    def _run(self, wanted: dict[int, Params], bar: float | None) -> None:
        ledger, screen = self._ledger, self._screen
        wanted = {n: params for n, params in wanted.items() if not ledger.is_finished(n, params)}
        objections = {n: screen(params) for n, params in wanted.items()} if screen else {}
        starts = {}

        def begun() -> Iterator[Trial]:
            for number, params in wanted.items():
                if self._elapsed + self._trial_seconds > (self._plan.seconds or math.inf):
                    return
                ledger.begin(number, params)
                if objection := objections.get(number):
                    self._record(number, Failure(objection))
                else:
                    starts[number] = self._elapsed
                    yield Trial(number, self._plan.seed + number, params, bar)

        for trial, outcome in self._workers.map(begun()):
            if isinstance(outcome, Score) and outcome.value is not None:
                self._trial_seconds = self._elapsed - starts[trial.number]
            self._record(trial.number, outcome)

    def _record(self, number: int, outcome: Score | Failure) -> None:
        trial = self._ledger.finish(number, outcome, self._elapsed)
        self._finished += 1
        left = self._elapsed / self._finished * (self._total - self._finished)
        if seconds := self._plan.seconds:
            left = min(left if self._plan.steps else math.inf, max(seconds - self._elapsed, 0))
        said = remark(trial) or f"{trial.value:.4g}"
        log.info("trial %d: %s (%s left)", number, said, timedelta(seconds=round(left)))

    def _loss(self, trial: FrozenTrial, earlier: Sequence[FrozenTrial]) -> float:
        """A stopped trial counts as its early score, but as no better than the usual full one."""
        if trial.value is not None:
            return self._sign * trial.value
        if trial.state != TrialState.PRUNED or (early := note(trial, "early")) is None:
            return math.inf
        usual = _median(other.value for other in earlier)
        return max(self._sign * early, self._sign * (early if usual is None else usual))

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._began


def _median(values: Iterator[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None
