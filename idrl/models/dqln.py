"""The whole classifier: its encoders and Q-network, as two looks and as a weights file."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from idrl.inference.classifier import Classifier
from idrl.models.encoders import Encoders
from idrl.models.q_network import QNetwork
from idrl.models.torch_network import TorchNetwork
from idrl.models.weights import halved, load_tensors, save_tensors

WEIGHTS = "classifier.safetensors"


class Dqln(nn.Module):
    def __init__(
        self,
        encoders: Encoders,
        q_network: QNetwork,
        labels: Sequence[str],
        kinds: Sequence[str],
        margin: float,
    ) -> None:
        super().__init__()
        self.encoders, self.q_network = encoders, q_network
        self.labels, self.kinds, self.side, self.margin = labels, kinds, encoders.side, margin

    def as_classifier(self) -> Classifier:
        glance, closer = TorchNetwork(Glance(self)), TorchNetwork(Closer(self))
        return Classifier(glance, closer, self.labels, self.side, self.margin, self.kinds)

    def save(self, path: Path, **facts: object) -> None:
        """Of the encoders, only what differs from the public weights is stored."""
        public = halved(Encoders(self.side))
        tuned = {
            f"encoders.{name}": tensor
            for name, tensor in halved(self.encoders).items()
            if not torch.equal(tensor.cpu(), public[name])
        }
        crop = {"side": self.side, "margin": self.margin}
        tensors = halved(self.q_network) | tuned
        save_tensors(path, tensors, labels=self.labels, kinds=self.kinds, **crop, **facts)

    @classmethod
    def load(cls, path: Path, side: int | None = None) -> Dqln:
        """`side` replaces the crop's side that it was trained at."""
        tensors, facts = load_tensors(path)
        encoders = Encoders(side or facts["side"])
        tuned = [name for name in tensors if name.startswith("encoders.")]
        state = {name.removeprefix("encoders."): tensors.pop(name) for name in tuned}
        encoders.load_state_dict(encoders.state_dict() | state)
        if "kinds" not in facts:
            tensors, facts["kinds"] = _from_format_1(tensors), []
        q_network = QNetwork(tensors["first.rewards"].float(), len(facts["kinds"]))
        q_network.load_state_dict(tensors)
        return cls(encoders, q_network, facts["labels"], facts["kinds"], facts["margin"]).eval()


class Glance(nn.Module):
    """The cheap look, from (N, side, side, 3) uint8 crops."""

    def __init__(self, dqln: Dqln) -> None:
        super().__init__()
        self.encoder, self.q_network = dqln.encoders.glance, dqln.q_network

    def forward(self, crops: Tensor) -> dict[str, Tensor]:
        return self.q_network.glance(self.encoder(crops))


class Closer(nn.Module):
    """The costly look, from the same crops and the glance's state."""

    def __init__(self, dqln: Dqln) -> None:
        super().__init__()
        self.encoder, self.q_network = dqln.encoders.closer, dqln.q_network

    def forward(self, crops: Tensor, state: Tensor) -> dict[str, Tensor]:
        return self.q_network.closer(self.encoder(crops), state)


def _from_format_1(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Its heads knew no kinds, and took every crop for waste."""
    rewards = F.pad(tensors["first.rewards"].float(), (0, 1, 0, 1), value=-1)
    state = QNetwork(rewards).state_dict() | tensors
    for look in "first", "second":
        state |= {f"{look}.rewards": rewards, f"{look}.waste.bias": torch.tensor([30.0])}
    return state | {"gain.0.weight": F.pad(tensors["gain.0.weight"], (0, 1))}
