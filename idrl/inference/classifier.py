"""The second stage: plays the DQLN's greedy policy on each crop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import batched

from idrl.core.arrays import Bitmap, Box, Floats, Pixels
from idrl.core.decision import Actions
from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.result import Verdict
from idrl.inference.crops import cut_crops
from idrl.inference.network import Network
from idrl.inference.runtimes import CompiledNetwork
from idrl.io.photos import Photo

_BATCH = 8
"""A runtime keeps about 7 MB for each crop of its largest batch, and larger ones are no faster."""

_SURE_KIND = 0.8


@dataclass(frozen=True)
class Classifier:
    glance: Network
    closer: Network
    labels: Sequence[str]
    side: int
    margin: float
    kinds: Sequence[str] = ()
    waste_weight: float = 0

    def warm_up(self) -> None:
        for network in self.glance, self.closer:
            if isinstance(network, CompiledNetwork):
                network.warm_up()

    def judge(
        self, photo: Photo, boxes: Sequence[Box], *, glance_only: bool = False
    ) -> list[Verdict]:
        return [
            verdict
            for batch in batched(boxes, _BATCH, strict=False)
            for verdict in self._decide(
                cut_crops(photo, batch, self.side, self.margin), glance_only
            )
        ]

    def _decide(self, crops: Pixels, glance_only: bool) -> list[Verdict]:
        seen = self.glance(crops=crops)
        if (known := seen["probabilities"].shape[1]) != len(self.labels):
            raise IdrlError(
                ErrorCode.BAD_MODEL,
                f"model.json is damaged: it lists {len(self.labels)} labels for a model of {known}",
            )
        looks = wants_closer_look(seen["values"]) & (not glance_only)
        seen["values"] = seen["values"][:, : Actions.look_closer]
        if looks.any():
            for name, rows in self.closer(crops=crops[looks], state=seen["state"][looks]).items():
                seen[name][looks] = rows
        return [
            self._verdict({name: rows[number] for name, rows in seen.items()}, bool(looked))
            for number, looked in enumerate(looks)
        ]

    def _verdict(self, seen: Mapping[str, Floats], looked_closer: bool) -> Verdict:
        """Where the agent names no label, the likeliest one stands as its guess."""
        actions, action = Actions(len(self.labels)), int(seen["values"].argmax())
        named = action < actions.labels
        kinds = zip(self.kinds, seen.get("kinds", ()), strict=False)  # the last is "none of them"
        is_waste = action != actions.not_waste
        waste = seen["waste"].item() if "waste" in seen else 1  # which format 1 does not give
        return Verdict(
            label=self.labels[action if named else int(seen["probabilities"].argmax())],
            needs_review=not named or waste < 0.5,
            scores=dict(zip(self.labels, seen["probabilities"].tolist(), strict=True)),
            looked_closer=looked_closer,
            kind=next((kind for kind, odds in kinds if is_waste and odds >= _SURE_KIND), None),
            is_waste=is_waste,
            trust=waste**self.waste_weight,
        )


def wants_closer_look(values: Floats) -> Bitmap:
    """For each crop, from the (N, actions) values that the glance gives."""
    looks: Bitmap = values[:, Actions.look_closer] > values[:, : Actions.look_closer].max(1)
    return looks
