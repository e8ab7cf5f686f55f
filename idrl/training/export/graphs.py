"""Turns each PyTorch network into an ONNX graph that takes inputs of any size."""

import gc
import logging
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from torch import nn
from torch.export import Dim

_ROWS, _COLUMNS = Dim("rows", min=4, max=1024), Dim("columns", min=5, max=1024)
_FREE_AXES = {
    "pixels": {1: 32 * _ROWS, 2: 32 * _COLUMNS},
    "features": {2: 8 * _ROWS, 3: 8 * _COLUMNS},
}
"""The first axis of every other input counts boxes or crops."""


def to_onnx(module: nn.Module, example: Mapping[str, np.ndarray]) -> ir.Model:
    inputs = {name: torch.tensor(array) for name, array in example.items()}
    # The exporter takes an axis of length one to be fixed.
    inputs = {
        name: tensor if name in _FREE_AXES else torch.cat([tensor[:1]] * 2)
        for name, tensor in inputs.items()
    }
    with torch.no_grad():
        outputs = list(module.eval()(**inputs))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning), ExitStack() as after:
        gc.disable()  # tracing keeps millions of objects, and walking them took a fifth of its time
        after.callback(gc.enable)
        program = torch.onnx.export(
            module,
            kwargs=inputs,
            dynamic_shapes={name: _FREE_AXES.get(name, {0: Dim.DYNAMIC}) for name in inputs},
            input_names=list(inputs),
            output_names=outputs,
            verbose=False,
        )
    assert program is not None
    model: ir.Model = program.model
    return model


def serialise(model: ir.Model) -> bytes:
    """Without the exporter's notes, which hold stack traces with the exporting machine's paths."""
    model.graph.sort()
    passes.RemoveUnusedNodesPass()(model)
    passes.DeduplicateInitializersPass()(model)
    graph = ir.to_proto(model)
    body = graph.graph
    del body.value_info[:]
    part: Any
    for part in graph, body, *body.node, *body.input, *body.output, *body.initializer:
        del part.metadata_props[:]
        part.ClearField("doc_string")
    content: bytes = graph.SerializeToString()
    return content
