"""Quantises a graph to int8, with a range of its own for every channel.

The runtimes' fast kernels take one range for a whole tensor, which leaves few levels for most
channels. So each channel is first stretched to fill a byte, by rescaling the weights on both sides.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor

from idrl.training.export.editing import Editor, constant_of, is_layer, operand, weights_of
from idrl.training.export.observation import Moments, Range, observe
from idrl.training.export.rounding import round_weights

_LARGEST_WEIGHT = 63
"""Seven bits: with eight, the sums saturate on processors without VNNI."""

_HEADROOM = 1.15
_EVENNESS = 0.9
"""1 gives each channel just the range that it was seen to use; 0 gives all the widest one."""

_SIGNED, _UNSIGNED = (np.float32(1), np.int8(0)), (np.float32(1), np.uint8(0))
"""Scales and zero points that leave a byte as it is."""


@dataclass(frozen=True)
class _Grid:
    """A channel's value is `origin + step * byte`."""

    origin: Tensor
    step: Tensor
    byte: tuple[np.generic, np.generic]


def quantise(
    model: ir.Model,
    batches: Iterable[Mapping[str, np.ndarray]],
    chosen: Callable[[ir.Node], bool],
) -> None:
    """Makes the `chosen` layers, and DenseNet's stacks of features, compute in int8."""
    edit = Editor(model.graph)
    layers = [node for node in model.graph if is_layer(node) and chosen(node)]
    norms = [node for node in model.graph if node.op_type == "BatchNormalization"]
    stacks = {norm: _sources(operand(norm)) for norm in norms if _is_stack(operand(norm))}
    stacked = dict.fromkeys(source for sources in stacks.values() for source in sources)
    inputs = {layer: operand(layer) for layer in layers}
    # A map is pooled as bytes. In floats it would be the largest in the graph.
    pools = {v: n for v in inputs.values() if (n := v.producer()) and n.op_type == "AveragePool"}
    watched = dict.fromkeys([*stacked, *inputs.values(), *map(operand, pools.values())])
    ranges, moments = observe(model, watched, layers, batches)
    ranges |= {value: ranges[operand(pool)] for value, pool in pools.items()}
    grids = {value: _grid(ranges[value], value in stacked, _is_map(value)) for value in ranges}

    for norm, sources in stacks.items():
        _read_bytes(edit, norm, [grids[source] for source in sources])
    for source in stacked:
        readers = list(source.uses())
        as_bytes = _to_bytes(edit, source, grids[source], len(readers))
        for reader, index in readers:
            reader.replace_input_with(index, as_bytes)
    for value in dict.fromkeys(inputs.values()):
        takers = [layer for layer in layers if inputs[layer] is value]
        grid = grids[value]
        if pool := pools.get(value):
            unpooled = _to_bytes(edit, operand(pool), grid, 1)
            pool.replace_input_with(0, edit.apply("DequantizeLinear", unpooled, *grid.byte))
            as_bytes = edit.apply("QuantizeLinear", value, *grid.byte)
        else:
            as_bytes = _to_bytes(edit, value, grid, len(takers))
        for layer in takers:
            layer.replace_input_with(0, edit.apply("DequantizeLinear", as_bytes, *grid.byte))
    for layer in layers:
        _quantise_layer(edit, layer, grids[inputs[layer]], moments.pop(layer))
    for norm in stacks:
        _as_arithmetic(edit, norm)


def store_weights_in_int8(model: ir.Model) -> None:
    """Shrinks the remaining large weights. The runtimes turn them back into floats on loading."""
    edit = Editor(model.graph)
    for layer in list(filter(is_layer, model.graph)):
        if (weights := weights_of(layer)).numel() > 10_000:
            inputs = (0,) if layer.op_type == "MatMul" else tuple(range(1, weights.ndim))
            scales = weights.abs().amax(inputs, keepdim=True).clamp(min=1e-12) / 127
            whole = edit.apply(
                "Cast", (weights / scales).round().to(torch.int8), to=ir.DataType.FLOAT
            )
            edit.set_input(layer, 1, edit.apply("Mul", whole, scales))


def _is_map(value: ir.Value) -> bool:
    return value.shape is not None and len(value.shape) == 4


def _is_stack(value: ir.Value) -> bool:
    """Several maps joined, or one that a later stack will be joined from."""
    joined_later = any(node.op_type == "Concat" for node in value.consumers())
    return _is_map(value) and (joined_later or len(_sources(value)) > 1)


def _sources(stack: ir.Value) -> list[ir.Value]:
    """The maps that a stack is made of, in order."""
    node = stack.producer()
    if node is None or node.op_type not in {"Concat", "MaxPool"}:
        return [stack]
    return [source for part in node.inputs if part for source in _sources(part)]


def _grid(seen: Range, stacked: bool, is_map: bool) -> _Grid:
    """Stacks are signed, because OpenVINO converts unsigned ones to floats in a slow extra pass."""
    negative = bool(seen.low.min() < 0)
    # Zero must stay zero in a map that a convolution may pad.
    shifted = stacked or (negative and not is_map)
    centre = (seen.low + seen.high) / 2 * shifted
    reach = (seen.high - centre).maximum(centre - seen.low)
    reach = reach.clamp(min=reach.max() * 0.01 + 1e-9)
    reach = _HEADROOM * reach**_EVENNESS * reach.max() ** (1 - _EVENNESS)
    if stacked or (negative and is_map):
        return _Grid(centre, reach / 127, _SIGNED)
    return _Grid(centre - reach * shifted, reach * (1 + shifted) / 255, _UNSIGNED)


def _to_bytes(edit: Editor, value: ir.Value, grid: _Grid, readers: int) -> ir.Value:
    """Where those `readers` are the only ones, the node that makes `value` does the stretching."""
    scale, shift, maker = 1 / grid.step, -grid.origin / grid.step, value.producer()
    private = len(value.uses()) == readers and not value.is_graph_output()
    if maker and maker.op_type == "Relu" and len(operand(maker).uses()) == 1 and not shift.any():
        maker = operand(maker).producer()
    if private and maker and maker.op_type in {"Conv", "BatchNormalization", "LayerNormalization"}:
        weights, bias = weights_of(maker), constant_of(maker, 2)
        edit.set_input(maker, 1, weights * scale.reshape(-1, *[1] * (weights.ndim - 1)))
        edit.set_input(maker, 2, shift if bias is None else bias * scale + shift)
    else:
        shape = (-1, 1, 1) if _is_map(value) else (-1,)
        value = edit.apply("Mul", value, scale.reshape(shape))
        value = edit.apply("Add", value, shift.reshape(shape)) if shift.any() else value
    return edit.apply("QuantizeLinear", value, *grid.byte)


def _read_bytes(edit: Editor, norm: ir.Node, grids: list[_Grid]) -> None:
    """Leaves in the norm's first two constants the scale and shift for a stack's bytes."""
    weight, bias, mean, variance = (weights_of(norm, index) for index in (1, 2, 3, 4))
    scale = weight * (variance + norm.attributes.get_float("epsilon", 1e-5)).rsqrt()
    edit.set_input(norm, 1, scale * torch.cat([grid.step for grid in grids]))
    edit.set_input(norm, 2, scale * (torch.cat([grid.origin for grid in grids]) - mean) + bias)


def _as_arithmetic(edit: Editor, norm: ir.Node) -> None:
    """Unlike a batch norm, a multiply and an add work in any memory layout."""
    scale, shift = (weights_of(norm, index)[:, None, None] for index in (1, 2))
    stack = edit.apply("DequantizeLinear", operand(norm), *_SIGNED)
    norm.outputs[0].replace_all_uses_with(edit.apply("Add", edit.apply("Mul", stack, scale), shift))


def _quantise_layer(edit: Editor, layer: ir.Node, grid: _Grid, seen: Moments) -> None:
    stored = weights_of(layer)
    convolution = layer.op_type == "Conv"
    weights = stored.flatten(1) if convolution else stored.T
    taps = weights.shape[1] // len(grid.step)
    origin, step = grid.origin.repeat_interleave(taps), grid.step.repeat_interleave(taps)
    whole, scales = round_weights(
        weights * step, seen.covariance / step.outer(step), _LARGEST_WEIGHT
    )
    # The bias takes up the grid's offset, and whatever the rounding adds to the mean output.
    offset = weights @ seen.mean - (whole * scales[:, None]) @ ((seen.mean - origin) / step)
    whole = whole.reshape(stored.shape) if convolution else whole.T
    zeros = torch.zeros(len(scales), dtype=torch.int8)
    axis = 0 if convolution else 1
    edit.set_input(layer, 1, edit.apply("DequantizeLinear", whole, scales, zeros, axis=axis))
    if convolution:
        bias = constant_of(layer, 2)
        edit.set_input(layer, 2, offset if bias is None else offset + bias)
    else:
        [adder] = layer.outputs[0].consumers()  # a linear layer is a MatMul and an Add
        edit.set_input(adder, 1, weights_of(adder) + offset)
