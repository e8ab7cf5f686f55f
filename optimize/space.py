"""A search space: read from TOML, and laid out in the unit cube."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from idrl.core.arrays import Floats
from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.files import read_toml

type Value = bool | int | float | str
type Params = dict[str, Value]


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, strict=True)


class Range(_Entry):
    low: float
    high: float
    log: bool = False
    integer: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high")
        if self.log and self.low <= 0:
            raise ValueError("a log range must lie above 0")
        if self.integer and not (self.low.is_integer() and self.high.is_integer()):
            raise ValueError("an integer range must have whole ends")
        return self

    def at(self, share: float) -> Value:
        reach = 0.5 if self.integer else 0  # so that the ends are as likely as their neighbours
        low, high = self.low - reach, self.high + reach
        value = low * (high / low) ** share if self.log else low + (high - low) * share
        value = min(max(value, self.low), self.high)
        return math.floor(value + 0.5) if self.integer else value

    @property
    def examples(self) -> list[Value]:
        return [self.at(share) for share in (0, 1 / math.pi, 1)]

    @property
    def distribution(self) -> BaseDistribution:
        if self.integer:
            return IntDistribution(int(self.low), int(self.high), self.log)
        return FloatDistribution(self.low, self.high, self.log)


class Choice(_Entry):
    choices: list[Value] = Field(min_length=1)

    def at(self, share: float) -> Value:
        return self.choices[min(int(share * len(self.choices)), len(self.choices) - 1)]

    @property
    def examples(self) -> list[Value]:
        return self.choices

    @property
    def distribution(self) -> BaseDistribution:
        return CategoricalDistribution(self.choices)


@dataclass(frozen=True)
class Space:
    dimensions: Mapping[str, Range | Choice]
    """Sorted by name, so that the order of a file's lines does not matter."""

    @classmethod
    def read(cls, *paths: Path) -> Self:
        dimensions = {
            name: _dimension(f"{path}: {name}", entry)
            for path in paths
            for name, entry in read_toml(path).items()
        }
        if not dimensions:
            raise IdrlError(ErrorCode.BAD_OPTION, f"{paths[0]} names nothing to search")
        return cls(dict(sorted(dimensions.items())))

    def at(self, position: Floats) -> Params:
        pairs = zip(self.dimensions.items(), position.tolist(), strict=True)
        return {name: dimension.at(share) for (name, dimension), share in pairs}

    @property
    def distributions(self) -> dict[str, BaseDistribution]:
        return {name: dimension.distribution for name, dimension in self.dimensions.items()}

    def to_dict(self) -> dict[str, object]:
        return {name: dimension.model_dump() for name, dimension in self.dimensions.items()}


def _dimension(where: str, entry: object) -> Range | Choice:
    if not isinstance(entry, dict) or not entry.keys() & {"low", "high", "choices"}:
        raise IdrlError(
            ErrorCode.BAD_OPTION,
            f"{where} must be like {{ low = 0.1, high = 1 }} or {{ choices = [2, 4] }}",
        )
    try:
        return (Choice if "choices" in entry else Range).model_validate(entry)
    except ValidationError as error:
        problem = error.errors()[-1]
        place = ".".join([where, *map(str, problem["loc"][:1])])
        raise IdrlError(ErrorCode.BAD_OPTION, f"{place}: {problem['msg'].lower()}") from error
