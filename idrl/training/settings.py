"""What a training run can be told, with the defaults, and how a TOML file overrides them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from idrl.core.decision import Rewards
from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.options import require_choice
from idrl.io.files import read_toml

type Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: int = Field(0, ge=0)


class DetectorSettings(Settings):
    steps: PositiveInt = 2000
    minutes: PositiveFloat | None = None
    """If given, the schedule is fitted to this time and `steps` is not used."""

    validations: PositiveInt = 5
    batch_size: PositiveInt = 4
    crop: int = Field(384, ge=128, multiple_of=32)
    pixels: int = Field(640 * 480, ge=128 * 128)
    learning_rate: PositiveFloat = 1.5e-3
    backbone_learning_rate: PositiveFloat = 1e-4
    weight_decay: float = Field(0.05, ge=0)
    frozen_blocks: int = Field(2, ge=0, le=4)
    dropout: float = Field(0, ge=0, lt=1)
    zoom: tuple[PositiveFloat, PositiveFloat] = 0.6, 1.5
    pasted: float = Field(3, ge=0)
    ground_share: Share = 0.25
    bare_share: Share = 0.15
    extra_share: Share = 0.1


class ClassifierSettings(Settings):
    steps: PositiveInt = 2000
    validations: PositiveInt = 1
    side: int = Field(168, ge=56, multiple_of=14)
    margin: float = Field(0.1, ge=0)
    epochs: float = Field(3, ge=0)
    tuning_batch_size: int = Field(16, ge=2)
    glance_learning_rate: PositiveFloat = 1e-4
    closer_learning_rate: PositiveFloat = 2e-5
    frozen_blocks: int = Field(6, ge=0, le=12)
    pasted_share: Share = 0.3
    shrunk_share: Share = 0.4
    views: PositiveInt = 3
    batch_size: int = Field(128, ge=2)
    learning_rate: PositiveFloat = 1e-3
    weight_decay: float = Field(1, ge=0)
    dropout: float = Field(0.5, ge=0, lt=1)
    final_epsilon: Share = 0.5
    replay_size: PositiveInt = 50_000
    target_every: PositiveInt = 100
    unsure_reward: float = Field(0.4, gt=-1, lt=1)
    look_cost: float = Field(0.05, ge=0)
    costs: dict[str, dict[str, NonNegativeFloat]] = {}

    @property
    def rewards(self) -> Rewards:
        return Rewards(self.unsure_reward, self.costs)


def read_settings[T: Settings](kind: type[T], path: Path | None, table: str, **given: object) -> T:
    """The defaults, overridden by `[table]` in the file, then by each given value but None."""
    document = read_toml(path) if path else {}
    for key, value in document.items():
        if not isinstance(value, dict):
            raise IdrlError(
                ErrorCode.BAD_OPTION, f"{path}: put {key!r} under [detector] or [classifier]"
            )
        require_choice(f"a table in {path}", key, ["detector", "classifier"])
    overrides = {name: value for name, value in given.items() if value is not None}
    return checked_settings(kind, document.get(table, {}) | overrides, table)


def checked_settings[T: Settings](kind: type[T], values: Mapping[str, object], table: str) -> T:
    for name in values:
        require_choice(f"a setting of [{table}]", name, kind.model_fields)
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        raise IdrlError(
            ErrorCode.BAD_OPTION, f"setting {table}.{problem['loc'][0]}: {problem['msg'].lower()}"
        ) from error
