"""The classifier's decision: its actions, and what each one earns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

NOT_WASTE = "not waste"
"""The label of a false alarm, or of bare ground, in training data and in cost tables."""

_REJECTION = 0.3
"""What removing a false alarm earns. A removed object is lost for good, so it takes five to one."""

type Costs = Mapping[str, Mapping[str, float]]
"""What it costs to give an object of the first label the second, where that is not 1."""


@dataclass(frozen=True)
class Actions:
    """Numbers the actions: one for each label, then *unsure*, *not waste* and *look closer*."""

    labels: int

    @property
    def unsure(self) -> int:
        return self.labels

    @property
    def not_waste(self) -> int:
        return self.labels + 1

    look_closer = -1
    """The only action that does not end the episode. The closer look does not have it."""


@dataclass(frozen=True)
class Rewards:
    """A right answer earns 1, and a wrong one loses its cost."""

    unsure: float = 0.4
    costs: Costs = field(default_factory=dict)

    def table(self, counts: Mapping[str, int]) -> list[list[float]]:
        """What each final action (column) earns for each label (row), and then for no waste.

        `counts` gives each label's examples. A label four times as rare has twice the rewards.
        """
        rarities = [count**-0.5 for count in counts.values()]
        usual = fmean(rarities, list(counts.values()))
        weights = [*(rarity / usual for rarity in rarities), 1]
        return [
            [weight * reward for reward in self._row(true, list(counts))]
            for true, weight in zip([*counts, NOT_WASTE], weights, strict=True)
        ]

    def _row(self, true: str, labels: Sequence[str]) -> list[float]:
        costs = self.costs.get(true, {})
        if true == NOT_WASTE:
            # A false alarm is shown whether or not it is named, so only doubt of a label is unsure.
            named = [-costs.get(to, 0) for to in labels]
            return [*named, max(named), _REJECTION]
        *named, rejected = (1 if to == true else -costs.get(to, 1) for to in [*labels, NOT_WASTE])
        return [*named, self.unsure, rejected]
