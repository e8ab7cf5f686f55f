"""A search's trials, in Optuna's storage. A trial's number there is its place in the search."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import optuna
import sqlalchemy
from optuna.trial import FrozenTrial, TrialState

from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.runs import FORMAT, check_record, open_run
from idrl.workers import Failure

from .space import Params, Space
from .trials import Score


class Ledger:
    def __init__(self, study: optuna.Study, space: Space) -> None:
        self.study, self._distributions = study, space.distributions
        self.trials: list[FrozenTrial] = study.get_trials()
        """Kept in step with the storage, because reading it back takes longer as it grows."""

    def is_finished(self, number: int, params: Params) -> bool:
        """Also checks that the replay has come to the parameters that were stored."""
        if number >= len(self.trials):
            return False
        stored = self.trials[number].params
        if changed := [name for name in params if not _same(params[name], stored.get(name))]:
            raise IdrlError(
                ErrorCode.RUN_CONFLICT,
                f"stored trial {number} has another {changed[0]} than the method now chooses: "
                "the study was edited, or Optuna or mealpy has changed; name a new folder",
            )
        return self.trials[number].state.is_finished()

    def begin(self, number: int, params: Params) -> None:
        """A trial that was interrupted keeps its record."""
        if number == len(self.trials):
            trial = optuna.create_trial(
                state=TrialState.RUNNING, params=params, distributions=self._distributions
            )
            trial.number = number
            self.study.add_trial(trial)
            self.trials.append(trial)

    def finish(self, number: int, outcome: Score | Failure, spent: float) -> FrozenTrial:
        """`spent` is the whole search's seconds so far."""
        notes: dict[str, object] = {"spent": spent}
        match outcome:
            case Failure(reason):
                state, value, notes["failure"] = TrialState.FAIL, None, reason
            case Score(value, early) if not math.isfinite(value or 0):
                state, value, notes["failure"] = TrialState.FAIL, None, f"it gave {value}"
            case Score(value, early):
                state = TrialState.PRUNED if value is None else TrialState.COMPLETE
                notes["early"] = early
        # Optuna has no public way to take up a running trial by its number.
        storage = self.study._storage
        key = storage.get_trial_id_from_study_id_trial_number(self.study._study_id, number)
        storage.set_trial_user_attr(key, "idrl", notes)
        storage.set_trial_state_values(key, state, None if value is None else [value])
        trial = self.trials[number]
        trial.state, trial.value, trial.user_attrs = state, value, {"idrl": notes}
        return trial

    @property
    def spent(self) -> float:
        return max((note(trial, "spent") or 0 for trial in self.trials), default=0)


def _same(chosen: object, stored: object) -> bool:
    """Another processor may round the last digits otherwise."""
    if isinstance(chosen, float) and isinstance(stored, float):
        return math.isclose(chosen, stored, rel_tol=1e-6, abs_tol=1e-12)
    return chosen == stored


def note(trial: FrozenTrial, name: str) -> float | None:
    value: float | None = trial.user_attrs.get("idrl", {}).get(name)
    return value


def remark(trial: FrozenTrial) -> str:
    """Why a trial has no value."""
    if trial.state == TrialState.PRUNED:
        return f"stopped early at {note(trial, 'early'):.4g}"
    if trial.state == TrialState.FAIL:
        return f"failed: {trial.user_attrs['idrl']['failure']}"
    return "" if trial.state.is_finished() else "interrupted"


@contextmanager
def open_ledger(
    out: Path, address: str | None, identity: Mapping[str, object], space: Space, maximize: bool
) -> Iterator[Ledger]:
    """The study in `out`, or the one named after `out` in the database at `address`."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with open_run(out, "search", {**identity, "--storage": bool(address)}):
        file = sqlalchemy.URL.create("sqlite", database=str(out.resolve() / "study.db"))
        try:
            storage = optuna.storages.RDBStorage(address or file.render_as_string())
            study = optuna.create_study(
                storage=storage,
                study_name=out.resolve().name if address else "idrl",
                direction="maximize" if maximize else "minimize",
                load_if_exists=True,
            )
            if not study.user_attrs and not study.trials:
                study.set_user_attr("idrl", {"format": FORMAT, "settings": identity})
            check_record(study.user_attrs.get("idrl"), identity, f"study {study.study_name}")
            yield Ledger(study, space)
        except (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
            cause = getattr(error.__cause__ or error, "orig", None) or error
            raise IdrlError(
                ErrorCode.UNAVAILABLE, f"the study's storage failed: {cause}"
            ) from error
