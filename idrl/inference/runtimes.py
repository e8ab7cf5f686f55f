"""Runs an ONNX graph on OpenVINO or on ONNX Runtime."""

import platform
import threading
from abc import ABC, abstractmethod
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

import numpy as np

from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.options import Runtime, require_choice
from idrl.inference.cores import usable_cores


class CompiledNetwork(ABC):
    """Compiles its graph when first needed, so that `classify` never waits for the detector's."""

    def __init__(self, graph: Path) -> None:
        self._graph = graph
        self._compiled: Any = None
        self._turn = threading.Lock()  # one call already takes every core

    def warm_up(self) -> None:
        with self._turn:
            if self._compiled is None:
                self._compiled = self._compile()

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        self.warm_up()
        with self._turn:
            return self._run(inputs)

    @abstractmethod
    def _compile(self) -> object: ...

    @abstractmethod
    def _run(self, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]: ...


class OpenVinoNetwork(CompiledNetwork):
    def _compile(self) -> object:
        """One graph for all shapes. A fixed shape runs faster, but each costs about 170 MB."""
        import openvino

        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": usable_cores(),
            # The default, bfloat16, would round a box's coordinates to two pixels.
            "INFERENCE_PRECISION_HINT": "f32",
            "ENABLE_CPU_PINNING": False,
        }
        return openvino.Core().compile_model(self._graph, "CPU", settings).create_infer_request()

    def _run(self, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        outputs = self._compiled.infer(inputs, share_inputs=True)
        # An output also takes the names of any nodes that were optimised away before it.
        return {name: array for port, array in outputs.items() for name in port.names}


class OnnxRuntimeNetwork(CompiledNetwork):
    def _compile(self) -> object:
        import onnxruntime

        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = usable_cores()
        # Each graph has threads of its own, which would spin while the next graph needs the cores.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(self._graph, settings, ["CPUExecutionProvider"])

    def _run(self, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        names = [output.name for output in self._compiled.get_outputs()]
        return dict(zip(names, self._compiled.run(None, inputs), strict=True))


def choose_runtime(runtime: Runtime) -> type[CompiledNetwork]:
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
