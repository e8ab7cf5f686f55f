"""The first step of every network: from bytes to the values that ImageNet models expect."""

import torch
from torch import Tensor

MEAN = 123.675, 116.28, 103.53
DEVIATION = 58.395, 57.12, 57.375


def standardise(pixels: Tensor) -> Tensor:
    """(N, H, W, 3) uint8 to (N, 3, H, W) float32."""
    mean, deviation = torch.tensor([MEAN, DEVIATION], device=pixels.device)[:, :, None, None]
    return pixels.permute(0, 3, 1, 2).float().sub(mean).mul(deviation.reciprocal())
