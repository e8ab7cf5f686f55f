"""What passes between a search and the workers that run its trials."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from .space import Params

type Screen = Callable[[Params], str | None]
"""Why these parameters are not worth a trial. It runs while the workers are idle."""


@dataclass(frozen=True)
class Trial:
    number: int
    seed: int
    params: Params
    bar: float | None = None
    """A trial whose early score is below this may stop."""


@dataclass(frozen=True)
class Score:
    value: float | None
    """None for a trial that stopped early."""

    early: float | None = None


class Objective(Protocol):
    """It is pickled and sent to each worker."""

    @property
    def measure(self) -> str: ...

    @property
    def maximize(self) -> bool: ...

    @property
    def gpus(self) -> int:
        """How many of this machine's it can use."""

    def identity(self) -> Mapping[str, object]:
        """Whatever would make its scores incomparable if it changed, as JSON values."""

    def start(self, worker: int, threads: int) -> Callable[[Trial], Score]:
        """Called once in each worker."""

    def config(self, params: Params) -> Mapping[str, object]:
        """What `best.toml` holds for these parameters."""
