"""Muon for the detector's hidden layers, and AdamW for the rest."""

import math
from typing import Any

import torch
from torch import Tensor

from idrl.models.mask_rcnn import MaskRCNN
from idrl.training.settings import DetectorSettings

_LEAST_MATRIX_SIDE = 16


class _Muon(torch.optim.Muon):
    """In float32. torch's works in bfloat16, which takes seconds a step on a CPU that lacks it."""

    @torch.no_grad()
    def step(self, closure: object = None) -> Any:
        [group] = self.param_groups
        rate, momentum, (a, b, c) = group["lr"], group["momentum"], group["ns_coefficients"]
        for matrix in group["params"]:
            if (gradient := matrix.grad) is None:
                continue
            if not (state := self.state[matrix]):
                state["momentum_buffer"] = torch.zeros_like(matrix)
            mean = state["momentum_buffer"]
            update = gradient.lerp(mean.lerp_(gradient, 1 - momentum), momentum)
            wide = update.T if len(update) > update.shape[1] else update
            wide /= wide.norm().clamp(min=group["eps"])
            for _ in range(group["ns_steps"]):  # Newton-Schulz: each singular value goes near 1
                gram = wide @ wide.T
                wide.copy_(a * wide + (b * gram + c * gram @ gram) @ wide)
            matrix.mul_(1 - rate * group["weight_decay"])
            matrix.sub_(update, alpha=rate * 0.2 * math.sqrt(max(matrix.shape)))


class DetectorOptimizers:
    def __init__(self, model: MaskRCNN, settings: DetectorSettings) -> None:
        self._model = model
        backbone = set(model.proposer.backbone.parameters())
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        heads = [parameter for parameter in trained if parameter not in backbone]
        # torch's Muon takes matrices alone, so it is given a flat view of each kernel.
        self._matrices = {
            parameter: parameter.detach().view(len(parameter), -1)
            for parameter in heads
            if parameter.ndim > 1 and min(parameter.shape[:2]) >= _LEAST_MATRIX_SIDE
        }
        tuned = [parameter for parameter in trained if parameter in backbone]
        rest = [parameter for parameter in heads if parameter not in self._matrices]
        rate, decay = settings.learning_rate, settings.weight_decay
        groups = [
            {"params": rest, "lr": rate, "weight_decay": 0},
            {"params": tuned, "lr": settings.backbone_learning_rate, "weight_decay": decay},
        ]
        self.parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True),
            _Muon(self._matrices.values(), rate, decay),
        ]
        self._peaks = [group["lr"] for part in self.parts for group in part.param_groups]

    def step(self, loss: Tensor, pace: float) -> None:
        """Descend at `pace` times the peak learning rates. A gradient with a NaN is passed over."""
        self._model.zero_grad()
        torch.autograd.backward(loss)
        if not torch.nn.utils.clip_grad_norm_(
            self._model.parameters(), 10, foreach=True
        ).isfinite():
            return
        for parameter, matrix in self._matrices.items():
            matrix.grad = None if parameter.grad is None else parameter.grad.flatten(1)
        groups = [group for part in self.parts for group in part.param_groups]
        for group, peak in zip(groups, self._peaks, strict=True):
            group["lr"] = peak * pace
        for part in self.parts:
            part.step()
