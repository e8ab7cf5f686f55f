"""What moves a dragonfly (Mirjalili 2016), in the unit cube.

Positions and velocities are (N, D). `near` is (N, N): whether the column is the row's neighbour.
Separation and the enemy are written so that they repel wherever the origin lies.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from idrl.core.arrays import Floats

_LEVY_INDEX = 1.5
_LEVY_SCALE = 0.01


@dataclass(frozen=True)
class Schedule:
    radius: float
    inertia: float
    wariness: float
    """The enemy's weight, and the mean weight of separation, alignment and cohesion."""

    @classmethod
    def at(cls, done: float) -> Self:
        """At the share `done` of the steps."""
        return cls(0.25 + 2 * done, 0.9 - 0.5 * done, max(0.1 - 0.2 * done, 0))


def within(positions: Floats, point: Floats, radius: float) -> np.ndarray:
    """Whether each position is within `radius` of the point in every dimension."""
    return np.asarray((np.abs(positions - point) <= radius).all(-1))


def neighbours(positions: Floats, radius: float) -> np.ndarray:
    near = within(positions[:, None], positions, radius)
    np.fill_diagonal(near, False)
    return near


def separation(positions: Floats, near: np.ndarray) -> Floats:
    return np.asarray(near.sum(1, keepdims=True) * positions - near @ positions)


def alignment(velocities: Floats, near: np.ndarray) -> Floats:
    return np.asarray(near @ velocities / near.sum(1, keepdims=True).clip(1))


def cohesion(positions: Floats, near: np.ndarray) -> Floats:
    return np.asarray(-separation(positions, near) / near.sum(1, keepdims=True).clip(1))


def attraction(positions: Floats, point: Floats, radius: float) -> Floats:
    """Towards a point that is in reach. The food attracts so, and the enemy repels so."""
    return np.asarray((point - positions) * within(positions, point, radius)[:, None])


def levy_steps(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Mantegna's method: mostly short steps, and now and then a long one."""
    beta = _LEVY_INDEX
    above = math.gamma(1 + beta) * math.sin(math.pi * beta / 2)
    below = math.gamma((1 + beta) / 2) * beta * 2 ** ((beta - 1) / 2)
    lengths = rng.normal(0, (above / below) ** (1 / beta), shape)
    return np.asarray(_LEVY_SCALE * lengths / np.abs(rng.normal(size=shape)) ** (1 / beta))
