"""The dragonfly algorithm, and hyperparameter searches that use it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .mealpy_adapter import Dragonfly

__all__ = ["Dragonfly"]


def __getattr__(name: str) -> object:
    """mealpy takes seconds to import, and a search does without it."""
    if name != "Dragonfly":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .mealpy_adapter import Dragonfly

    return Dragonfly
