"""What a caller can ask of one prediction: the same in Python, the CLI and the query string."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal, get_args

from idrl.core.errors import ErrorCode, IdrlError

Profile = Literal["fast", "default", "thorough"]
MaskFormat = Literal["rle", "polygons", "none"]
Precision = Literal["int8", "fp16", "fp32"]
Runtime = Literal["auto", "openvino", "onnxruntime"]


@dataclass(frozen=True)
class Options:
    min_detection: float | None = None
    """None stands for the model's own threshold."""

    min_confidence: float = 0
    labels: Collection[str] | None = None
    profile: Profile = "default"
    mask: MaskFormat = "rle"

    def __post_init__(self) -> None:
        for name in "min_detection", "min_confidence":
            if not 0 <= (value := getattr(self, name) or 0) <= 1:
                raise IdrlError(ErrorCode.BAD_OPTION, f"{name} must be from 0 to 1, not {value}")
        require_choice("profile", self.profile, get_args(Profile))
        require_choice("mask", self.mask, get_args(MaskFormat))


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        near = "".join(
            f" (maybe {each!r})" for each in get_close_matches(str(value)[:99], choices, 1)
        )
        raise IdrlError(
            ErrorCode.BAD_OPTION,
            f"{name} cannot be {value!r}{near}; choose from {', '.join(choices)}",
        )


def chosen_labels(asked: Collection[str] | None, known: Sequence[str]) -> list[str]:
    """In the order of `known`, and all of them by default. An unknown one is an error."""
    asked = [asked] if isinstance(asked, str) else asked
    names = [
        label.strip()
        for name in asked or known
        for label in ([name] if name in known else name.split(","))
    ]
    for name in names:
        require_choice("labels", name, known)
    return [label for label in known if label in names]
