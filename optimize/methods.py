"""The ways of choosing what to try next. Given the same losses, each chooses the same again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import optuna

from idrl.core.arrays import Floats

from .space import Params, Space
from .swarm import Swarm

type Evaluate = Callable[[Sequence[Params]], Floats]
"""Gives each one's loss: lower is better, and a failure is infinite."""


@dataclass(frozen=True)
class Opening:
    """The first generation, which is random and the same for every method."""

    space: Space
    positions: Floats
    losses: Floats
    seed: int


type Method = Callable[[Opening, int, Evaluate], None]
"""Goes on from the opening for a number of steps, each of one evaluation per member."""


def first_positions(space: Space, population: int, seed: int) -> Floats:
    return np.random.default_rng([seed, 0]).random((population, len(space.dimensions)))


def choose_method(name: str, population: int) -> Method:
    if method := {"dragonfly": _dragonfly, "random": _random, "tpe": _tpe}.get(name):
        return method

    from .mealpy_adapter import make_optimizer, run_optimizer

    def borrowed(opening: Opening, steps: int, evaluate: Evaluate) -> None:
        def at(positions: Floats) -> Floats:
            return evaluate([*map(opening.space.at, positions)])

        optimizer = make_optimizer(name, population, steps)
        run_optimizer(optimizer, opening.positions, opening.losses, at, opening.seed)

    make_optimizer(name, population, 10)  # a wrong name or size is refused before any trial
    return borrowed


def _dragonfly(opening: Opening, steps: int, evaluate: Evaluate) -> None:
    swarm = Swarm(opening.positions, np.random.default_rng([opening.seed, 1]))
    swarm.tell(opening.losses)
    for step in range(1, steps + 1):
        swarm.tell(evaluate([*map(opening.space.at, swarm.fly(step / steps))]))


def _random(opening: Opening, steps: int, evaluate: Evaluate) -> None:
    rng = np.random.default_rng([opening.seed, 1])
    for _ in range(steps):
        evaluate([*map(opening.space.at, rng.random(opening.positions.shape))])


def _tpe(opening: Opening, steps: int, evaluate: Evaluate) -> None:
    distributions = opening.space.distributions
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=opening.seed))
    study.add_trials(
        optuna.create_trial(params=opening.space.at(x), distributions=distributions, value=loss)
        for x, loss in zip(opening.positions, opening.losses.tolist(), strict=True)
    )
    for _ in range(steps):
        trials = [study.ask(distributions) for _ in opening.positions]
        for trial, loss in zip(trials, evaluate([t.params for t in trials]).tolist(), strict=True):
            study.tell(trial, loss)
