"""Runs a float graph on typical inputs, and gathers what quantising it needs to know."""

import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor
from torch.nn import functional as F

from idrl.inference.model_folder import Graph
from idrl.inference.runtimes import choose_runtime

_PLACES = 320
"""From each batch, how many of a layer's positions go into its covariance."""


@dataclass
class Range:
    """Each channel's least and greatest value."""

    low: Tensor
    high: Tensor


@dataclass
class Moments:
    """Of the rows that a layer multiplies its weights with."""

    count: int
    sums: Tensor
    products: Tensor

    @property
    def mean(self) -> Tensor:
        return self.sums / self.count

    @property
    def covariance(self) -> Tensor:
        return self.products / self.count - self.mean.outer(self.mean)


def observe(
    model: ir.Model,
    values: Iterable[ir.Value],
    layers: Iterable[ir.Node],
    batches: Iterable[Mapping[str, np.ndarray]],
) -> tuple[dict[ir.Value, Range], dict[ir.Node, Moments]]:
    """`values` includes every layer's input. Channels are axis 1 of maps, and last otherwise."""
    values, layers, outputs = list(values), list(layers), list(model.graph.outputs)
    model.graph.outputs.extend(value for value in values if value not in outputs)
    with tempfile.TemporaryDirectory() as folder:
        ir.save(model, path := Path(folder) / "observed.onnx")
        network = choose_runtime("auto")(Graph.at(path))
        network.warm_up()
    model.graph.outputs[:] = outputs

    ranges: dict[ir.Value, Range] = {}
    moments: dict[ir.Node, Moments] = {}
    generator = torch.Generator().manual_seed(0)
    for batch in batches:
        arrays = network(**batch)
        seen = {value: torch.from_numpy(arrays[value.name or ""]) for value in values}
        for value in values:
            tensor = seen[value]
            others = (0, 2, 3) if tensor.ndim == 4 else tuple(range(tensor.ndim - 1))
            now = Range(tensor.amin(others), tensor.amax(others))
            before = ranges.get(value, now)
            ranges[value] = Range(now.low.minimum(before.low), now.high.maximum(before.high))
        for layer in layers:
            assert layer.inputs[0] is not None
            rows = _rows(layer, seen[layer.inputs[0]], generator)
            if layer not in moments:
                moments[layer] = Moments(
                    0, torch.zeros(rows.shape[1]), torch.zeros([rows.shape[1]] * 2)
                )
            moments[layer].count += len(rows)
            moments[layer].sums += rows.sum(0)
            moments[layer].products += gram(rows)
    return ranges, moments


def gram(rows: Tensor) -> Tensor:
    """NumPy sees that this product is symmetric, and does half the work."""
    return torch.from_numpy(rows.numpy().T @ rows.numpy())


def patches_at(maps: Tensor, side: int, n: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """A row for each place: what a convolution of that side reads there, zero padding included."""
    padded = F.pad(maps, [side // 2] * 4) if side > 1 else maps
    return padded.unfold(2, side, 1).unfold(3, side, 1)[n, :, y, x].flatten(-3).flatten(0, -2)


def _rows(layer: ir.Node, inputs: Tensor, generator: torch.Generator) -> Tensor:
    if layer.op_type != "Conv":
        return inputs.flatten(0, -2)
    assert layer.inputs[1] is not None and layer.inputs[1].const_value is not None
    side = layer.inputs[1].const_value.numpy().shape[-1]
    n, y, x = (torch.randint(inputs.shape[k], (_PLACES,), generator=generator) for k in (0, 2, 3))
    return patches_at(inputs, side, n, y, x)
