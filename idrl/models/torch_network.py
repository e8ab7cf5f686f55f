"""Lets the pipeline run a PyTorch module where it would run an exported graph."""

import numpy as np
import torch
from torch import nn


class TorchNetwork:
    def __init__(self, module: nn.Module) -> None:
        self._module = module.eval()
        self._device = next(module.parameters()).device

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        tensors = {name: torch.tensor(array, device=self._device) for name, array in inputs.items()}
        with torch.inference_mode():
            outputs = self._module(**tensors)
        return {name: tensor.float().cpu().numpy() for name, tensor in outputs.items()}
