import mealpy
import numpy as np
import pytest
from idrl.optimize import Dragonfly
from idrl.optimize import behaviours as b
from idrl.optimize.landscape import Landscape
from idrl.optimize.swarm import Swarm
from numpy.testing import assert_allclose

X = np.array([[0.1, 0.1], [0.3, 0.2], [0.2, 0.3], [0.2, 0.9]])
V = np.array([[0.0, 0.0], [0.04, 0.0], [0.0, 0.08], [0.1, 0.1]])
NEAR = b.neighbours(X, 0.25)


class Halves:
    """A generator whose every uniform number is a half, so that each weight is its mean."""

    normal = np.random.default_rng(0).normal

    def random(self, shape):
        return np.full(shape, 0.5)


def test_a_neighbour_is_near_in_every_dimension_and_is_not_oneself():
    assert NEAR.astype(int).tolist() == [[0, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 0], [0, 0, 0, 0]]


def test_separation_repels_wherever_the_origin_lies():
    assert_allclose(b.separation(X, NEAR)[[0, 3]], [[-0.3, -0.3], [0, 0]])
    assert_allclose(b.separation(X - 5, NEAR), b.separation(X, NEAR), atol=1e-12)


def test_alignment_is_the_neighbours_mean_velocity():
    assert_allclose(b.alignment(V, NEAR)[[0, 3]], [[0.02, 0.04], [0, 0]])


def test_cohesion_points_to_the_neighbours_centre():
    assert_allclose(b.cohesion(X, NEAR)[[0, 3]], [[0.15, 0.15], [0, 0]])


def test_food_attracts_only_within_reach():
    assert_allclose(b.attraction(X, X[1], 0.25)[[0, 3]], [[0.2, 0.1], [0, 0]])


def test_the_neighbourhood_grows_while_inertia_and_wariness_fall():
    schedules = [list(vars(b.Schedule.at(done)).values()) for done in (0, 0.5, 1)]
    assert_allclose(schedules, [[0.25, 0.9, 0.1], [1.25, 0.65, 0], [2.25, 0.4, 0]])


def test_levy_steps_are_mostly_short_with_a_tail_of_index_one_and_a_half():
    lengths = np.abs(b.levy_steps((400_000,), np.random.default_rng(0)))
    assert np.median(lengths) == pytest.approx(0.0063, rel=0.1)
    assert (lengths > 0.1).sum() / (lengths > 0.4).sum() == pytest.approx(4**1.5, rel=0.15)


def test_one_step_sums_every_behaviour_and_a_lost_dragonfly_takes_a_levy_step():
    swarm = Swarm(X, Halves(), scouting=False)
    swarm.velocities = V
    swarm.tell(np.array([2, 1, 9, 3]))  # the second is the food, and the third the enemy
    moved = swarm.fly(0)
    # The second: 0.9 (0.04, 0) + 0.1 ((0.3, 0) + (0, 0.04) + (−0.15, 0) + (0.1, −0.1)) + no food
    assert_allclose(swarm.velocities[1], [0.061, -0.006])
    # The first: 0.1 ((−0.3, −0.3) + (0.02, 0.04) + (0.15, 0.15) + (−0.1, −0.2)) + (0.2, 0.1)
    assert_allclose(swarm.velocities[0], [0.1, 0.069])  # 0.177 is clipped
    assert_allclose(moved[:3], X[:3] + swarm.velocities[:3])
    assert not swarm.velocities[3].any() and (moved[3] != X[3]).all()


def test_the_landscape_finds_a_bowls_bottom_past_failed_evaluations():
    places = np.random.default_rng(0).random((400, 2))
    losses = np.where(places[:, 0] > 0.9, np.inf, np.square(places - (0.3, 0.6)).sum(1))
    grid = np.mgrid[0:1:51j, 0:1:51j].reshape(2, -1).T
    assert_allclose(grid[Landscape(places, losses).height(grid).argmin()], (0.3, 0.6), atol=0.03)


@pytest.mark.parametrize(("minmax", "mode"), [("min", "single"), ("max", "swarm")])
def test_as_a_mealpy_optimizer_it_spends_one_evaluation_a_dragonfly_a_step(minmax, mode):
    calls = []

    def fitness(x):
        calls.append(x)
        return np.square(x - (3, -20, 1)).sum() * (1 if minmax == "min" else -1)

    def solve(seed):
        bounds = mealpy.FloatVar(lb=(0, -30, 1), ub=(10, 0, 1))
        problem = {"obj_func": fitness, "bounds": bounds, "minmax": minmax, "log_to": None}
        optimizer = Dragonfly(epoch=20, pop_size=6)
        return optimizer.solve(problem | {"obj_weights": [1]}, mode, seed=seed).solution

    best = solve(1)
    assert len(calls) == 6 * 21
    assert_allclose(best, (3, -20, 1), atol=0.1)
    assert np.array_equal(solve(1), best) and not np.array_equal(solve(2), best)
