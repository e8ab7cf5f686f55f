"""Small edits to an ONNX graph."""

from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor


def operand(node: ir.Node, index: int = 0) -> ir.Value:
    value = node.inputs[index]
    assert value is not None
    return value


def constant_of(node: ir.Node, index: int) -> Tensor | None:
    """The node's input, if it has one there and it is a constant."""
    value = node.inputs[index] if index < len(node.inputs) else None
    if value is None or value.const_value is None:
        return None
    return torch.tensor(value.const_value.numpy())


def weights_of(node: ir.Node, index: int = 1) -> Tensor:
    weights = constant_of(node, index)
    assert weights is not None
    return weights


def is_layer(node: ir.Node) -> bool:
    """Whether it multiplies its input with learnt weights."""
    return node.op_type in {"Conv", "MatMul"} and constant_of(node, 1) is not None


def scope_of(node: ir.Node) -> str:
    """The path of PyTorch modules that the node came from."""
    return node.metadata_props.get("namespace", "")


class Editor:
    """Adds nodes in any order; `Graph.sort` puts them right."""

    def __init__(self, graph: ir.Graph) -> None:
        self._graph = graph

    def constant(self, content: Tensor | np.generic) -> ir.Value:
        name = f"constant_{len(self._graph.initializers)}"
        array = np.asarray(content, order="C")
        value = ir.val(
            name, ir.tensor(array).dtype, array.shape, const_value=ir.tensor(array, name=name)
        )
        self._graph.register_initializer(value)
        return value

    def apply(
        self, operator: str, *inputs: ir.Value | Tensor | np.generic, **attributes: Any
    ) -> ir.Value:
        values = [each if isinstance(each, ir.Value) else self.constant(each) for each in inputs]
        node = ir.node(operator, values, attributes, name=f"edit_{len(self._graph)}")
        node.outputs[0].name = f"edited_{len(self._graph)}"
        self._graph.append(node)
        return node.outputs[0]

    def set_input(self, node: ir.Node, index: int, content: ir.Value | Tensor) -> None:
        node.resize_inputs(max(len(node.inputs), index + 1))
        node.replace_input_with(
            index, content if isinstance(content, ir.Value) else self.constant(content)
        )
