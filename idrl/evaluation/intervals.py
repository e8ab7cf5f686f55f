"""Bootstrap intervals that respect groups of look-alike photos."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from idrl.core.arrays import Indices

_ROUNDS = 200


def bootstrap(
    groups: Sequence[str], measure: Callable[[Indices], Mapping[str, float | None]]
) -> dict[str, list[float]]:
    """The 95% interval of each figure that `measure` gives for a list of item numbers."""
    numbers = np.unique(groups, return_inverse=True)[1]
    members = np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])
    rng = np.random.default_rng(0)
    draws: dict[str, list[float]] = {}
    for _ in range(_ROUNDS):
        chosen = np.concatenate([members[k] for k in rng.integers(len(members), size=len(members))])
        for name, figure in measure(chosen).items():
            if figure is not None:
                draws.setdefault(name, []).append(figure)
    return {name: np.percentile(each, (2.5, 97.5)).tolist() for name, each in draws.items()}
