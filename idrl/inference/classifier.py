"""The second stage: plays the DQLN's greedy policy on each crop."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

from idrl.core.arrays import Box, Pixels
from idrl.core.decision import Actions
from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.result import Verdict
from idrl.inference.crops import cut_crops
from idrl.inference.network import Network
from idrl.io.photos import Photo

_BATCH = 32


@dataclass(frozen=True)
class Classifier:
    glance: Network
    closer: Network
    labels: Sequence[str]
    side: int
    margin: float

    def judge(self, photo: Photo, boxes: Sequence[Box]) -> list[Verdict]:
        return [
            verdict
            for batch in batched(boxes, _BATCH, strict=False)
            for verdict in self._decide(cut_crops(photo, batch, self.side, self.margin))
        ]

    def _decide(self, crops: Pixels) -> list[Verdict]:
        actions = Actions(len(self.labels))
        first = self.glance(crops=crops)
        if (known := first["probabilities"].shape[1]) != actions.labels:
            raise IdrlError(
                ErrorCode.BAD_MODEL,
                f"model.json is damaged: it lists {actions.labels} labels for a model of {known}",
            )
        looks = first["values"].argmax(1) == actions.look_closer
        values, probabilities = first["values"][:, : actions.look_closer], first["probabilities"]
        if looks.any():
            second = self.closer(crops=crops[looks], state=first["state"][looks])
            values[looks], probabilities[looks] = second["values"], second["probabilities"]
        return [
            Verdict(
                label=self.labels[int(value[: actions.labels].argmax())],
                needs_review=bool(value.argmax() == actions.unsure),
                scores=dict(zip(self.labels, probability.tolist(), strict=True)),
                looked_closer=bool(looked),
            )
            for value, probability, looked in zip(values, probabilities, looks, strict=True)
        ]
