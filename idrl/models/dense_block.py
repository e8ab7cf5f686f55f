"""A dense block that grows one buffer in place, for fast training.

Autograd would copy the whole stack of features at each of a block's layers, forward and backward.
The batch norms keep their ImageNet statistics, so each is one multiply and add.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@torch.no_grad()
def _affines(norms: Sequence[Any], dtype: torch.dtype) -> list[tuple[Tensor, ...]]:
    """The scales and the shifts that batch norms apply, worked out together to spare a GPU."""
    weight, bias, mean, variance = (
        torch.cat([getattr(norm, name) for norm in norms])
        for name in ("weight", "bias", "running_mean", "running_var")
    )
    scale = weight * (variance + norms[0].eps).rsqrt()
    widths = [norm.num_features for norm in norms]
    return [torch.split(each.to(dtype), widths) for each in (scale, bias - mean * scale)]


def grow_in_place(block: nn.Module, features: Tensor, dropout: float = 0) -> Tensor:
    """Equals `block(features)` in evaluation mode, but for `dropout` on each layer's new features.

    Only the convolutions get gradients.
    """
    layers: list[Any] = list(block.children())
    scales, shifts = _affines([layer.norm1 for layer in layers], features.dtype)
    gains, biases = _affines([layer.norm2 for layer in layers], torch.float32)
    norms = list(zip(scales, shifts, (bias.to(features.dtype) for bias in biases), strict=True))
    weights = []
    for layer, gain in zip(layers, gains, strict=True):
        weights += [layer.conv1.weight.flatten(1) * gain[:, None], layer.conv2.weight]
    function: Any = _Grow
    grown: Tensor = function.apply(
        features, norms, dropout, *(w.to(features.dtype) for w in weights)
    )
    return grown


class _Grow(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        norms: list[tuple[Tensor, ...]],
        dropout: float,
        *weights: Tensor,
    ) -> Tensor:
        count, filled, height, width = features.shape
        growth = len(weights[1])
        stack = features.new_empty(count, height, width, filled + growth * len(norms))
        stack[..., :filled] = features.permute(0, 2, 3, 1)
        saved = []
        for (scale, shift, bias), squeeze, spread in zip(
            norms, weights[::2], weights[1::2], strict=True
        ):
            wide = torch.addcmul(shift, stack[..., :filled], scale).relu_()
            narrow = F.linear(wide, squeeze, bias).relu_().permute(0, 3, 1, 2)
            fresh = F.conv2d(narrow, spread, padding=1)
            kept = F.dropout(torch.ones_like(fresh), dropout) if dropout else None
            fresh = fresh if kept is None else fresh * kept
            stack[..., filled : filled + growth] = fresh.permute(0, 2, 3, 1)
            filled += growth
            if any(ctx.needs_input_grad):
                saved.append((wide, narrow, scale, squeeze, spread, kept))
        ctx.layers = saved
        return stack.permute(0, 3, 1, 2)

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        stack = outer[0].permute(0, 2, 3, 1).clone(memory_format=torch.contiguous_format)
        filled, gradients = stack.shape[-1], list[Tensor]()
        while ctx.layers:
            wide, narrow, scale, squeeze, spread, kept = ctx.layers.pop()
            filled -= len(spread)
            d_fresh = stack[..., filled : filled + len(spread)].contiguous().permute(0, 3, 1, 2)
            d_fresh = d_fresh if kept is None else d_fresh * kept
            d_narrow, d_spread, _ = torch.ops.aten.convolution_backward(
                d_fresh, narrow, spread, None, [1, 1], [1, 1], [1, 1], False, [0, 0], 1,
                [True, True, False],
            )  # fmt: skip
            d_narrow = d_narrow.mul_(narrow.sign_()).permute(0, 2, 3, 1)
            gradients += [d_spread, d_narrow.flatten(0, 2).T @ wide.flatten(0, 2)]
            stack[..., :filled].addcmul_(d_narrow @ (squeeze * scale), wide.sign_())
        return stack[..., :filled].permute(0, 3, 1, 2), None, None, *reversed(gradients)
