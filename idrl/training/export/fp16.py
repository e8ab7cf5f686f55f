"""Makes a graph's convolutions and matrix products compute in float16, for GPUs."""

import onnx_ir as ir

from idrl.training.export.editing import Editor, constant_of, is_layer, operand


def halve(model: ir.Model) -> None:
    """Everything else stays in float32: float16 would round a box's corners to half a pixel."""
    edit = Editor(model.graph)
    for layer in list(filter(is_layer, model.graph)):
        edit.set_input(layer, 0, edit.apply("Cast", operand(layer), to=ir.DataType.FLOAT16))
        for index in 1, 2:
            if (constant := constant_of(layer, index)) is not None:
                edit.set_input(layer, index, constant.half())
        readers = list(layer.outputs[0].uses())
        widened = edit.apply("Cast", layer.outputs[0], to=ir.DataType.FLOAT)
        for reader, index in readers:
            reader.replace_input_with(index, widened)
