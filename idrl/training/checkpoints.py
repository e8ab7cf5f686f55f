"""Keeps a training run's whole state in one file, so that a killed run goes on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.optim import Optimizer

from idrl.models.weights import load_tensors, save_tensors

CHECKPOINT_SECONDS = 60


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    modules: nn.Module
    optimizers: Sequence[Optimizer]

    def save(self, progress: Mapping[str, object]) -> None:
        tensors = {f"modules/{name}": t for name, t in self.modules.state_dict().items()}
        for number, optimizer in enumerate(self.optimizers):
            for parameter, state in optimizer.state_dict()["state"].items():
                tensors |= {f"{number}/{parameter}/{name}": t for name, t in state.items()}
        save_tensors(self.path, tensors, progress=progress)

    def restore(self) -> dict[str, Any]:
        """Returns the progress that was saved with the state: nothing for a new run."""
        if not self.path.exists():
            return {}
        tensors, facts = load_tensors(self.path)
        self.modules.load_state_dict(_under("modules", tensors))
        for number, optimizer in enumerate(self.optimizers):
            state: dict[int, dict[str, Tensor]] = {}
            for key, tensor in _under(str(number), tensors).items():
                parameter, name = key.split("/")
                state.setdefault(int(parameter), {})[name] = tensor
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        return dict(facts["progress"])


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    parts = ((key.partition("/"), tensor) for key, tensor in tensors.items())
    return {rest: tensor for (first, _, rest), tensor in parts if first == prefix}
