"""Median error of each optimizer on four shifted functions: 6 dimensions, 200 evaluations."""

import argparse
from functools import partial

import mealpy
import numpy as np
import optuna
from idrl.optimize import Dragonfly

DIMENSIONS, EVALUATIONS, POPULATION, BOUND = 6, 200, 10, 5.0

FUNCTIONS = {
    "sphere": lambda z: np.sum(z**2),
    "Rastrigin": lambda z: np.sum(z**2 + 10 - 10 * np.cos(2 * np.pi * z)),
    "Rosenbrock": lambda z: np.sum(100 * (z[1:] + 1 - (z[:-1] + 1) ** 2) ** 2 + z[:-1] ** 2),
    "Ackley": lambda z: (
        20 * (1 - np.exp(-0.2 * np.sqrt(np.mean(z**2))))
        + np.e
        - np.exp(np.mean(np.cos(2 * np.pi * z)))
    ),
}


def by_mealpy(kind, function, seed, per_epoch=POPULATION, **options):
    """The epochs are set so that each schedule ends with the budget."""
    bounds = mealpy.FloatVar(lb=[-BOUND] * DIMENSIONS, ub=[BOUND] * DIMENSIONS)
    optimizer = kind(epoch=EVALUATIONS // per_epoch - 1, pop_size=POPULATION, **options)
    problem = {"obj_func": function, "bounds": bounds, "obj_weights": [1], "log_to": None}
    optimizer.solve(problem, seed=seed)


def by_optuna(sampler, function, seed):
    def objective(trial):
        return function([trial.suggest_float(str(n), -BOUND, BOUND) for n in range(DIMENSIONS)])

    optuna.create_study(sampler=sampler(seed=seed)).optimize(objective, EVALUATIONS)


METHODS = {
    "Dragonfly": partial(by_mealpy, Dragonfly),
    "Dragonfly, no scouting": partial(by_mealpy, Dragonfly, scouting=False),
    "mealpy's OriginalDO": partial(by_mealpy, mealpy.DO.OriginalDO, per_epoch=2 * POPULATION),
    "mealpy's OriginalPSO": partial(by_mealpy, mealpy.PSO.OriginalPSO),
    "Optuna's TPE": partial(by_optuna, optuna.samplers.TPESampler),
    "Random search": partial(by_optuna, optuna.samplers.RandomSampler),
}


def error(method, function, seed):
    shift = np.random.default_rng([seed, 99]).uniform(-BOUND / 2, BOUND / 2, DIMENSIONS)
    values = []

    def shifted(x):
        values.append(float(function(x - shift)))
        return values[-1]

    method(shifted, seed)
    assert len(values) == EVALUATIONS, f"{len(values)} evaluations"
    return min(values)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print("| |", " | ".join(FUNCTIONS), "|\n" + "|---" * (len(FUNCTIONS) + 1) + "|")
    for name, method in METHODS.items():
        medians = (np.median([error(method, f, s) for s in seeds]) for f in FUNCTIONS.values())
        print(f"| {name} |", " | ".join(f"{median:.3g}" for median in medians), "|", flush=True)


if __name__ == "__main__":
    main()
