"""The classifier's decision: its actions, and what each one earns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Actions:
    """Numbers the actions: one for each label, then *unsure*, then *look closer*."""

    labels: int

    @property
    def unsure(self) -> int:
        return self.labels

    @property
    def look_closer(self) -> int:
        """The only action that does not end the episode. The closer look does not have it."""
        return self.labels + 1


@dataclass(frozen=True)
class Rewards:
    right: float = 1
    wrong: float = -1
    unsure: float = 0.4
    look_closer: float = -0.05

    def table(self, labels: int) -> list[list[float]]:
        """What each final action (column) earns for each true label (row)."""
        return [
            [self.right if named == true else self.wrong for named in range(labels)] + [self.unsure]
            for true in range(labels)
        ]
