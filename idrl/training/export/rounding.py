"""Rounds a layer's weights to integers so that its outputs change as little as possible."""

import torch
from torch import Tensor

_BLOCK = 64
_DAMPING = 0.02


def round_weights(weights: Tensor, covariance: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    """(outputs, inputs) weights as whole numbers within ±`largest`, and a scale for each output.

    GPTQ (Frantar et al. 2023): the inputs are taken in turn, and each one's rounding error is made
    up for by the inputs that are still to come and that vary with it.
    """
    scales = weights.abs().amax(1).clamp(min=1e-12) / largest
    order = covariance.diagonal().argsort(descending=True)
    rest = (weights / scales[:, None]).T[order].contiguous()
    damped = covariance[order][:, order].double()
    damped.diagonal().add_(_DAMPING * damped.diagonal().mean() + 1e-9)
    spread = torch.linalg.cholesky(
        torch.cholesky_inverse(torch.linalg.cholesky(damped)), upper=True
    )
    spread = (spread / spread.diagonal()[:, None]).float()

    for first in range(0, len(rest), _BLOCK):
        last = min(first + _BLOCK, len(rest))
        block, within = rest[first:last].numpy(), spread[first:last, first:last].numpy()
        errors = block.copy()
        for row in range(len(block)):
            exact = block[row] - within[:row, row] @ errors[:row]
            block[row] = exact.round().clip(-largest, largest)
            errors[row] = exact - block[row]
        rest[last:] -= spread[first:last, last:].T @ torch.from_numpy(errors)
    return rest[order.argsort()].T.to(torch.int8), scales
