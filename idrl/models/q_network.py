"""The deep Q-learning network: two looks at a crop, each giving the value of every action."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn

from idrl.core.decision import Rewards
from idrl.models.pixels import standardise

GLANCE = "timm/mobilenetv3_large_100.ra_in1k"
CLOSER = "timm/vit_small_patch14_dinov2.lvd142m"
_STATE = 256


class GlanceEncoder(nn.Module):
    width = 960

    def __init__(self) -> None:
        super().__init__()
        self.network: Any = timm.create_model(f"hf-hub:{GLANCE}", pretrained=True, num_classes=0)

    def forward(self, crops: Tensor) -> Tensor:
        features: Tensor = self.network.forward_features(standardise(crops)).mean((2, 3))
        return features


class CloserEncoder(nn.Module):
    width = 768

    def __init__(self, side: int) -> None:
        super().__init__()
        self.network: Any = timm.create_model(f"hf-hub:{CLOSER}", pretrained=True, img_size=side)

    def forward(self, crops: Tensor) -> Tensor:
        tokens = self.network.forward_features(standardise(crops))
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)


class QHead(nn.Module):
    """Values the final actions as a belief about the label times the table of rewards.

    So the values stay within what the rewards allow, and the belief can be calibrated.
    """

    rewards: Tensor
    temperature: Tensor

    def __init__(self, width: int, earlier: int, rewards: Tensor, dropout: float) -> None:
        super().__init__()
        self.register_buffer("rewards", rewards)
        self.register_buffer("temperature", torch.tensor(1.0))
        self.state = nn.Sequential(
            nn.BatchNorm1d(width, affine=False),
            nn.Dropout(dropout),
            nn.Linear(width, _STATE),
            nn.GELU(),
        )
        self.logits = nn.Sequential(nn.Dropout(dropout), nn.Linear(_STATE + earlier, len(rewards)))

    def forward(self, features: Tensor, earlier: Sequence[Tensor] = ()) -> dict[str, Tensor]:
        state = self.state(features)
        belief = (self.logits(torch.cat([state, *earlier], 1)) / self.temperature).softmax(1)
        return {"values": belief @ self.rewards, "probabilities": belief, "state": state}


class QNetwork(nn.Module):
    """Everything that Q-learning trains. It takes the encoders' features."""

    def __init__(self, labels: int, rewards: Rewards, dropout: float = 0) -> None:
        super().__init__()
        table = torch.tensor(rewards.table(labels), dtype=torch.float32)
        self.first = QHead(GlanceEncoder.width, 0, table, dropout)
        self.second = QHead(CloserEncoder.width, _STATE, table.clone(), dropout)
        self.gain = nn.Sequential(nn.Linear(labels + 1, 16), nn.Tanh(), nn.Linear(16, 1))

    def glance(self, features: Tensor) -> dict[str, Tensor]:
        """`values` has a last column for *look closer*: the best value now, plus a learnt gain."""
        seen: dict[str, Tensor] = self.first(features)
        belief, best = seen["probabilities"].detach(), seen["values"].detach().amax(1, keepdim=True)
        gain = self.gain(torch.cat([belief, belief.amax(1, keepdim=True) * 4 - 3], 1))
        return seen | {"values": torch.cat([seen["values"], best + gain], 1)}

    def closer(self, features: Tensor, state: Tensor) -> dict[str, Tensor]:
        seen = self.second(features, [state])
        return {"values": seen["values"], "probabilities": seen["probabilities"]}


class Glance(nn.Module):
    """The cheap look, from (N, side, side, 3) uint8 crops."""

    def __init__(self, q_network: QNetwork) -> None:
        super().__init__()
        self.encoder, self.q_network = GlanceEncoder(), q_network

    def forward(self, crops: Tensor) -> dict[str, Tensor]:
        return self.q_network.glance(self.encoder(crops))


class Closer(nn.Module):
    """The costly look, from the same crops and the glance's state."""

    def __init__(self, q_network: QNetwork, side: int) -> None:
        super().__init__()
        self.encoder, self.q_network = CloserEncoder(side), q_network

    def forward(self, crops: Tensor, state: Tensor) -> dict[str, Tensor]:
        return self.q_network.closer(self.encoder(crops), state)
