"""The deep Q-learning network: two looks at a crop, each giving the value of every action."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from idrl.models.encoders import CloserEncoder, GlanceEncoder

STATE = 256


class Logits(NamedTuple):
    """What a look makes of its crops, before calibration."""

    labels: Tensor
    waste: Tensor
    kinds: Tensor
    """The last column stands for none of the kinds."""

    state: Tensor


class QHead(nn.Module):
    """Values the final actions as a belief about the crop times the table of rewards.

    So the values stay within what the rewards allow, and the belief can be calibrated.
    """

    rewards: Tensor
    temperature: Tensor
    kind_temperature: Tensor
    waste_line: Tensor
    """The slope and the intercept that calibrate the logit of being waste."""

    def __init__(self, width: int, earlier: int, rewards: Tensor, kinds: int) -> None:
        super().__init__()
        self.register_buffer("rewards", rewards.clone())
        self.register_buffer("temperature", torch.tensor(1.0))
        self.register_buffer("kind_temperature", torch.tensor(1.0))
        self.register_buffer("waste_line", torch.tensor([1.0, 0.0]))
        self.state = nn.Sequential(
            nn.BatchNorm1d(width, affine=False),
            nn.Dropout(0),
            nn.Linear(width, STATE),
            nn.GELU(),
        )
        self.logits = nn.Sequential(nn.Dropout(0), nn.Linear(STATE + earlier, len(rewards) - 1))
        self.naming[:, STATE:] = 0
        self.waste, self.kinds = nn.Linear(STATE, 1), nn.Linear(width, kinds + 1)
        self.waste.weight.data[:], self.waste.bias.data[:] = 0, 4

    @property
    def naming(self) -> Tensor:
        """The labels' weights, to edit in place: for its own state, and then the earlier look's."""
        return self.logits.get_parameter("1.weight").data

    def raw(self, features: Tensor, earlier: Sequence[Tensor] = ()) -> Logits:
        standard = self.state[:2](features)
        state = self.state[2:](standard)
        labels = self.logits(torch.cat([state, *earlier], 1))
        return Logits(labels, self.waste(state), self.kinds(standard), state)

    def forward(self, features: Tensor, earlier: Sequence[Tensor] = ()) -> dict[str, Tensor]:
        """`probabilities` are the labels', given that the crop shows waste."""
        logits = self.raw(features, earlier)
        probabilities = (logits.labels / self.temperature).softmax(1)
        waste = (logits.waste * self.waste_line[0] + self.waste_line[1]).sigmoid()
        return {
            "values": torch.cat([probabilities * waste, 1 - waste], 1) @ self.rewards,
            "probabilities": probabilities,
            "waste": waste,
            "kinds": (logits.kinds / self.kind_temperature).softmax(1),
            "state": logits.state,
        }


class QNetwork(nn.Module):
    """Everything that Q-learning trains. It takes the encoders' features."""

    def __init__(self, rewards: Tensor, kinds: int = 0) -> None:
        """`rewards` is a table as `Rewards.table` gives it."""
        super().__init__()
        self.labels = len(rewards) - 1
        self.first = QHead(GlanceEncoder.width, 0, rewards, kinds)
        self.second = QHead(CloserEncoder.width, STATE, rewards, kinds)
        self.gain = nn.Sequential(nn.Linear(self.labels + 2, 16), nn.Tanh(), nn.Linear(16, 1))

    def set_dropout(self, share: float) -> None:
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = share

    def glance(self, features: Tensor) -> dict[str, Tensor]:
        """`values` has a last column for *look closer*: the best value now, plus a learnt gain."""
        seen: dict[str, Tensor] = self.first(features)
        belief, waste = seen["probabilities"].detach(), seen["waste"].detach()
        doubts = belief, belief.amax(1, keepdim=True) * 4 - 3, 8 * waste * (1 - waste)
        best = seen["values"].detach().amax(1, keepdim=True)
        worth = best + self.gain(torch.cat(doubts, 1))
        return seen | {"values": torch.cat([seen["values"], worth], 1)}

    def closer(self, features: Tensor, state: Tensor) -> dict[str, Tensor]:
        seen: dict[str, Tensor] = self.second(features, [state])
        del seen["state"]
        return seen
