"""What the objectives that train a stage have in common."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch

from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.datasets.samples import Sample
from idrl.training.settings import ClassifierSettings, DetectorSettings, checked_settings

from ..space import Params, Space


@dataclass(frozen=True)
class Effort:
    """How much of the data and of the schedule a trial gets."""

    steps: int
    """At the base settings' batch size. Each trial sees as many examples, whatever its own."""

    photos: int
    val_photos: int


@dataclass(frozen=True)
class StageObjective[T: (DetectorSettings, ClassifierSettings)]:
    table: ClassVar[str]
    not_searched: ClassVar[tuple[str, ...]] = "seed", "steps", "minutes", "validations"
    """They would change a trial's length or what its score means."""

    maximize = True

    base: T
    effort: Effort

    @property
    def gpus(self) -> int:
        return torch.cuda.device_count()

    def config(self, params: Params) -> Mapping[str, object]:
        return {self.table: self.base.model_dump(exclude_unset=True, exclude_none=True) | params}

    def check(self, space: Space) -> None:
        """Refuses a space that holds what training would refuse."""
        for name, dimension in space.dimensions.items():
            if name in self.not_searched:
                raise IdrlError(ErrorCode.BAD_OPTION, f"{name} cannot be searched")
            for value in dimension.examples:
                self._changed({name: value})

    def settings(self, params: Params, seed: int) -> T:
        examples = self.effort.steps * self.base.batch_size
        steps = max(examples // self._changed(params).batch_size, 1)
        return self._changed(params | {"seed": seed, "steps": steps})

    def _changed(self, params: Params) -> T:
        return checked_settings(type(self.base), self.base.model_dump() | params, self.table)


def subset(samples: Sequence[Sample], most: int) -> list[Sample]:
    return random.Random(0).sample(samples, min(most, len(samples)))


def settle(worker: int, threads: int) -> None:
    """Gives this worker its share of the cores, and its own GPU where there are any."""
    torch.set_num_threads(threads)
    if gpus := torch.cuda.device_count():
        torch.cuda.set_device(worker % gpus)
