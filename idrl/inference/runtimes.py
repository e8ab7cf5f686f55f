"""Runs an ONNX graph on OpenVINO or on ONNX Runtime."""

import platform
import threading
from collections.abc import Callable, Collection
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol, get_args, runtime_checkable

import numpy as np

from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.options import Runtime, require_choice
from idrl.inference.cores import usable_cores
from idrl.inference.network import Network

type Shape = tuple[int, ...]
type Engine = Callable[[Path, Collection[Shape]], CompiledNetwork]


@runtime_checkable
class CompiledNetwork(Network, Protocol):
    """Compiles its graph when first needed, so that `classify` never waits for the detector's."""

    def warm_up(self) -> None: ...


class OpenVinoNetwork:
    def __init__(self, graph: Path, usual_shapes: Collection[Shape] = ()) -> None:
        """A graph with one input is compiled again for each usual shape, and runs faster for it."""
        self._graph, self._usual_shapes = graph, usual_shapes
        self._request = cache(self._compile)
        self._turn = threading.Lock()

    def warm_up(self) -> None:
        for shape in *self._usual_shapes, None:
            with self._turn:
                self._request(shape)

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        shape = next(iter(inputs.values())).shape
        with self._turn:
            request = self._request(shape if shape in self._usual_shapes else None)
            outputs = request.infer(inputs, share_inputs=True)
        return {port.any_name: array for port, array in outputs.items()}

    def _compile(self, shape: Shape | None) -> Any:
        import openvino

        core = openvino.Core()
        model = core.read_model(self._graph)
        if shape:
            model.reshape(list(shape))
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": usable_cores(),
            # The default, bfloat16, would round a box's coordinates to two pixels.
            "INFERENCE_PRECISION_HINT": "f32",
            "ENABLE_CPU_PINNING": False,
        }
        return core.compile_model(model, "CPU", settings).create_infer_request()


class OnnxRuntimeNetwork:
    def __init__(self, graph: Path, usual_shapes: Collection[Shape] = ()) -> None:
        self._graph = graph
        self._session = cache(self._compile)
        self._compiling = threading.Lock()

    def warm_up(self) -> None:
        with self._compiling:
            self._session()

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        self.warm_up()
        names = [output.name for output in self._session().get_outputs()]
        return dict(zip(names, self._session().run(None, inputs), strict=True))

    def _compile(self) -> Any:
        import onnxruntime

        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = usable_cores()
        # Each graph has threads of its own, which would spin while the next graph needs the cores.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(self._graph, settings, ["CPUExecutionProvider"])


def choose_runtime(runtime: Runtime) -> Engine:
    """OpenVINO has the faster int8 kernels on x86. Elsewhere ONNX Runtime is tried first."""
    require_choice("runtime", runtime, get_args(Runtime))
    names = ["openvino", "onnxruntime"]
    if platform.machine().lower() not in {"x86_64", "amd64"}:
        names.reverse()
    for name in names if runtime == "auto" else [runtime]:
        if find_spec(name):
            return OpenVinoNetwork if name == "openvino" else OnnxRuntimeNetwork
    missing = names[0] if runtime == "auto" else runtime
    raise IdrlError(ErrorCode.BAD_OPTION, f"{missing} is not installed for this Python")
