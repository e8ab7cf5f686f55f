"""The dragonfly algorithm as a mealpy optimizer, and any mealpy optimizer as a search method."""

from collections.abc import Callable, Sequence
from typing import Any

import mealpy
import numpy as np

from idrl.core.arrays import Floats
from idrl.core.errors import ErrorCode, IdrlError

from .swarm import Swarm

_WORST = 1e12
"""Stands for an infinite loss, which many optimizers would turn into NaN positions."""


class Dragonfly(mealpy.Optimizer):  # type: ignore[misc]
    """`solve` makes `pop_size` evaluations to start, and as many in each epoch.

    With `scouting=False` it is Mirjalili's algorithm alone: see `Swarm`.
    """

    def __init__(
        self, epoch: int = 100, pop_size: int = 10, scouting: bool = True, **options: object
    ) -> None:
        super().__init__(**options)
        self.epoch = self.validator.check_int("epoch", epoch, [1, 100_000])
        self.pop_size = self.validator.check_int("pop_size", pop_size, [2, 10_000])
        self.scouting = scouting
        self.set_parameters(["epoch", "pop_size", "scouting"])

    def before_main_loop(self) -> None:
        self._span = self.problem.ub - self.problem.lb
        offsets = np.array([agent.solution for agent in self.pop]) - self.problem.lb
        positions = offsets / np.where(self._span > 0, self._span, 1)
        self._swarm = Swarm(positions, self.generator, self.scouting)

    def evolve(self, epoch: int) -> None:
        fitness = np.array([agent.target.fitness for agent in self.pop])
        self._swarm.tell(fitness if self.problem.minmax == "min" else -fitness)
        solutions = self.problem.lb + self._swarm.fly(epoch / self.epoch) * self._span
        make = self.generate_agent if self.mode == "single" else self.generate_empty_agent
        agents = [make(self.correct_solution(solution)) for solution in solutions]
        self.pop: list[Any] = self.update_target_for_population(agents)


def make_optimizer(name: str, population: int, steps: int) -> Any:
    if (kind := mealpy.get_all_optimizers(verbose=False).get(name)) is None:
        raise IdrlError(
            ErrorCode.BAD_OPTION,
            f"method {name!r} is not dragonfly, random, tpe or a mealpy class such as OriginalPSO",
        )
    try:
        return kind(epoch=steps, pop_size=population)
    except (ValueError, TypeError) as error:
        raise IdrlError(
            ErrorCode.BAD_OPTION, f"{name} cannot run with a population of {population}: {error}"
        ) from error


def run_optimizer(
    optimizer: Any, first: Floats, losses: Floats, evaluate: Callable[[Floats], Floats], seed: int
) -> None:
    """Goes on from the positions `first` in the unit cube, whose losses are known."""
    known = dict(zip((position.tobytes() for position in first), losses, strict=True))

    def learn(solutions: Sequence[Floats]) -> None:
        if new := {x.tobytes(): x for x in solutions if x.tobytes() not in known}:
            positions = np.nan_to_num(np.array([*new.values()])).clip(0, 1)
            known.update(zip(new, evaluate(positions), strict=True))

    def loss(solution: Floats) -> float:
        learn([solution])
        return float(min(known[solution.tobytes()], _WORST))

    def side_by_side(agents: Sequence[Any]) -> object:
        learn([agent.solution for agent in agents])
        return one_by_one(agents)

    one_by_one = optimizer.update_target_for_population
    optimizer.update_target_for_population = side_by_side
    cube = mealpy.FloatVar(lb=[0.0] * first.shape[1], ub=[1.0] * first.shape[1])
    problem = {"obj_func": loss, "bounds": cube, "obj_weights": [1], "log_to": None}
    np.random.seed(seed)  # noqa: NPY002  (some optimizers draw from it, through SciPy)
    optimizer.solve(problem, mode="swarm", starting_solutions=first, seed=seed)
