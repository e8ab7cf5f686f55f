"""The search's own logic, with workers that run in this process."""

import math

import optuna
import pytest
from idrl.optimize import search
from idrl.optimize.ledger import note, open_ledger
from idrl.optimize.methods import choose_method
from idrl.optimize.search import Plan, Search
from idrl.optimize.space import Choice, Range, Space
from idrl.optimize.trials import Score
from optuna.trial import TrialState

from idrl import IdrlError

SPACE = Space({"kind": Choice(choices=["a", "b"]), "x": Range(low=-1, high=1)})
PLAN = Plan(population=5, seed=3, steps=3)


class Killed(Exception):
    pass


class InProcess:
    """Scores a bowl, stops poor trials early, and is killed after `lives` trials."""

    count = 1

    def __init__(self, lives=math.inf):
        self.lives, self.ran = lives, []

    def map(self, trials):
        for trial in trials:
            if len(self.ran) == self.lives:
                raise Killed
            self.ran.append(trial.number)
            value = (
                (trial.params["kind"] == "b") - (trial.params["x"] - 0.3) ** 2 + trial.seed / 1e4
            )
            poor = trial.bar is not None and value - 1 < trial.bar
            yield trial, Score(None if poor else value, early=value - 1)


def run(out, workers, method="dragonfly", plan=PLAN, screen=None, address=None, identity=()):
    with open_ledger(out, address, dict(identity), SPACE, maximize=True) as ledger:
        Search(ledger, workers, plan, screen).run(SPACE, choose_method(method, plan.population))
        return ledger.study.trials


def story(trials):
    return [(t.number, t.params, t.state, t.value, note(t, "early")) for t in trials]


@pytest.mark.parametrize("method", ["dragonfly", "random", "tpe", "OriginalDO", "OriginalABC"])
def test_a_killed_search_ends_as_an_unbroken_one_and_repeats_no_trial(tmp_path, method):
    unbroken = run(tmp_path / "whole", InProcess(), method)
    lives = [InProcess(3), InProcess(9), InProcess()]
    for workers in lives[:2]:
        with pytest.raises(Killed):
            run(tmp_path / "broken", workers, method)
    assert story(run(tmp_path / "broken", lives[2], method)) == story(unbroken)
    assert [number for workers in lives for number in workers.ran] == [*range(len(unbroken))]
    assert 15 < len(unbroken) <= 20


def test_a_stored_dragonfly_search_can_still_be_replayed(tmp_path):
    """Studies are resumed by replay, so these choices must stay as they were released."""
    trials = run(tmp_path, InProcess())
    assert [trials[number].params["x"] for number in (0, 9, 19)] == pytest.approx(
        [-0.526379, -0.572656, -0.172656]
    )


def test_a_trial_stops_if_its_early_score_is_below_the_earlier_generations_median(tmp_path):
    trials = run(tmp_path, InProcess(), "random")
    assert all(trial.state == TrialState.COMPLETE for trial in trials[:5])
    median = sorted(note(trial, "early") for trial in trials[:5])[2]
    stopped = [trial.state == TrialState.PRUNED for trial in trials[5:10]]
    assert stopped == [note(trial, "early") < median for trial in trials[5:10]]
    assert any(stopped) and not all(stopped)


def test_what_the_screen_refuses_is_recorded_and_never_trained(tmp_path):
    workers = InProcess()
    trials = run(tmp_path, workers, screen=lambda params: "slow" if params["x"] > 0 else None)
    assert workers.ran == [trial.number for trial in trials if trial.params["x"] <= 0]
    assert any(note(trial, "failure") == "slow" for trial in trials)


def test_a_time_budget_sets_the_steps_and_is_kept_across_a_kill(tmp_path, monkeypatch):
    lives = [InProcess(7), InProcess()]
    monkeypatch.setattr(search.time, "monotonic", lambda: 60 * sum(len(w.ran) for w in lives))
    plan = Plan(population=5, seed=0, seconds=17 * 60)
    with pytest.raises(Killed):
        run(tmp_path, lives[0], plan=plan)
    assert len(run(tmp_path, lives[1], plan=plan)) == 17
    assert len(run(tmp_path, lives[1], plan=Plan(5, 0, seconds=9999))) == 5 * (1 + 3)


def test_a_shared_database_refuses_another_search_of_the_same_name(tmp_path):
    address = f"sqlite:///{tmp_path}/shared.db"
    run(tmp_path / "a" / "night", InProcess(), address=address, identity={"data": "1"})
    assert optuna.load_study(study_name="night", storage=address).best_params["kind"] == "b"
    with pytest.raises(IdrlError, match="settings: data"):
        run(tmp_path / "b" / "night", InProcess(), address=address, identity={"data": "2"})


def test_trials_that_the_method_would_not_have_chosen_are_not_mixed_in(tmp_path):
    run(tmp_path, InProcess(), "random")
    with pytest.raises(IdrlError, match="stored trial 5"):
        run(tmp_path, InProcess(), "dragonfly")
