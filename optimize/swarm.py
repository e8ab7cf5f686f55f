"""The dragonfly algorithm, which minimises a loss over the unit cube."""

import numpy as np

from idrl.core.arrays import Floats

from .behaviours import (
    Schedule,
    alignment,
    attraction,
    cohesion,
    levy_steps,
    neighbours,
    separation,
    within,
)
from .landscape import Landscape

TOP_SPEED = 0.1
_SCOUTED_MOVES = 32
_FLUTTER = 0.15


class Swarm:
    """Call `tell` with the losses at `positions`, then `fly`, and so on.

    `scouting` is an improvement on Mirjalili's algorithm. Each dragonfly draws many moves, with a
    weight for every dimension and a flutter that dies down, and takes the one that looks best on a
    `Landscape` of all evaluations so far. It still costs one evaluation a step.
    """

    def __init__(self, positions: Floats, rng: np.random.Generator, scouting: bool = True) -> None:
        self.positions, self.velocities = positions, np.zeros_like(positions)
        self._rng, self._scouting = rng, scouting
        self._places: Floats = positions[:0]
        self._losses: Floats = np.zeros(0)

    def tell(self, losses: Floats) -> None:
        """A NaN counts as infinite."""
        self._places = np.vstack([self._places, self.positions])
        self._losses = np.concatenate([self._losses, np.where(np.isnan(losses), np.inf, losses)])

    def fly(self, done: float) -> Floats:
        """The next positions. `done` is the share of the steps that this one completes."""
        places, velocities = self._moves(done)
        choice = np.zeros(len(self.positions), int)
        if self._scouting:
            landscape = Landscape(self._places, self._losses)
            choice = np.array([landscape.height(move) for move in places]).argmin(0)
        taken = choice, np.arange(len(choice))
        self.positions, self.velocities = places[taken], velocities[taken]
        return self.positions

    def _moves(self, done: float) -> tuple[Floats, Floats]:
        """(moves, N, D) positions and velocities."""
        x, v, rng, now = self.positions, self.velocities, self._rng, Schedule.at(done)
        food, enemy = self._places[[self._losses.argmin(), self._losses.argmax()]]
        near = neighbours(x, now.radius)
        shape = (_SCOUTED_MOVES, *x.shape) if self._scouting else (1, 1, 1)
        s, a, c, f = 2 * rng.random((4, *shape))
        flocking = s * separation(x, near) + a * alignment(v, near) + c * cohesion(x, near)
        velocities = (
            now.inertia * v
            + now.wariness * (flocking - attraction(x, enemy, now.radius))
            + f * attraction(x, food, now.radius)
        )
        if self._scouting:
            velocities += rng.normal(0, _FLUTTER * ((1 - done) ** 2 + 0.02), shape)
        velocities = velocities.clip(-TOP_SPEED, TOP_SPEED)
        lost = (~near.any(1) & ~within(x, food, now.radius))[:, None]
        steps = np.where(lost, levy_steps(velocities.shape, rng), velocities)
        return (x + steps).clip(0, 1), np.where(lost, 0, velocities)
