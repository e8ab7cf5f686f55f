"""Runs an ONNX graph on OpenVINO or on ONNX Runtime."""

import platform
import sys
import threading
from abc import ABC, abstractmethod
from contextlib import nullcontext, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from queue import LifoQueue
from typing import Any, ClassVar, Self, get_args

import numpy as np

from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.options import Precision, Runtime, require_choice
from idrl.inference.cores import usable_cores

_CUDA = "CUDAExecutionProvider"


class CompiledNetwork(ABC):
    """Compiles its graph when first needed, so that `classify` never waits for the detector's.

    A stream runs one call at a time, on its share of the cores. Further calls wait their turn.
    """

    def __init__(self, graph: Path, streams: int = 1) -> None:
        if streams < 1:
            raise IdrlError(ErrorCode.BAD_OPTION, f"streams must be 1 or more, not {streams}")
        self._graph, self._streams = graph, streams
        self._idle: LifoQueue[Any] = LifoQueue()
        self._compiling, self._compiled = threading.Lock(), False

    def with_streams(self, streams: int) -> Self:
        return self if streams == self._streams else type(self)(self._graph, streams)

    def warm_up(self) -> None:
        with self._compiling:
            if not self._compiled:
                for stream in self._compile(max(usable_cores() // self._streams, 1)):
                    self._idle.put(stream)
                self._compiled = True

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        self.warm_up()
        stream = self._idle.get()
        try:
            return self._run(stream, inputs)
        finally:
            self._idle.put(stream)

    def release_buffers(self) -> None:  # noqa: B027
        """Frees the working memory that the largest call so far left behind, where it can."""

    @abstractmethod
    def _compile(self, threads: int) -> list[Any]:
        """The streams, with `threads` each."""

    @abstractmethod
    def _run(self, stream: Any, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]: ...


class OpenVinoNetwork(CompiledNetwork):
    # OpenVINO's binding can deadlock if two threads make a process's first call together.
    _first_call, _called = threading.Lock(), threading.Event()

    def release_buffers(self) -> None:
        self.warm_up()
        with self._compiling:  # which holds new calls back while the running ones end
            streams = [self._idle.get() for _ in range(self._streams)]
            try:
                streams[0].get_compiled_model().release_memory()
            finally:
                for stream in streams:
                    self._idle.put(stream)

    def _compile(self, threads: int) -> list[Any]:
        """One graph for all shapes. A fixed shape runs faster, but each costs about 170 MB."""
        import openvino.passes

        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "NUM_STREAMS": str(self._streams),
            "INFERENCE_NUM_THREADS": threads * self._streams,
            # The default, bfloat16, would round a box's coordinates to two pixels.
            "INFERENCE_PRECISION_HINT": "f32",
            "ENABLE_CPU_PINNING": False,
            # Kernels are kept for each shape seen. The default of 5,000 grows to over 500 MB.
            "CPU_RUNTIME_CACHE_CAPACITY": 128,
        }
        core = openvino.Core()
        graph = core.read_model(self._graph)
        # In several streams, OpenVINO 2026.5 garbles the small weights that a float graph expands.
        if all(step.get_type_name() != "FakeQuantize" for step in graph.get_ops()):
            openvino.passes.ConstantFolding().run_on_model(graph)
        compiled = core.compile_model(graph, "CPU", settings)
        return [compiled.create_infer_request() for _ in range(self._streams)]

    def _run(self, stream: Any, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        with nullcontext() if self._called.is_set() else self._first_call:
            outputs = stream.infer(inputs, share_inputs=True)
        self._called.set()
        # An output also takes the names of any nodes that were optimised away before it.
        return {name: array for port, array in outputs.items() for name in port.names}


class OnnxRuntimeNetwork(CompiledNetwork):
    providers: ClassVar[list[object]] = ["CPUExecutionProvider"]

    def _compile(self, threads: int) -> list[Any]:
        import onnxruntime

        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads
        # Each graph has threads of its own, which would spin while the next graph needs the cores.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        return [
            onnxruntime.InferenceSession(self._graph, settings, self.providers)
            for _ in range(self._streams)
        ]

    def _run(self, stream: Any, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        names = [output.name for output in stream.get_outputs()]
        return dict(zip(names, stream.run(None, inputs), strict=True))


class CudaNetwork(OnnxRuntimeNetwork):
    # By default cuDNN times every algorithm anew for each shape, and photos come in many.
    providers: ClassVar[list[object]] = [
        (_CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}),
        *OnnxRuntimeNetwork.providers,
    ]


def choose_runtime(runtime: Runtime, precision: Precision = "int8") -> type[CompiledNetwork]:
    """Float graphs go to CUDA where its provider is installed. It has no kernels for int8 ones.

    OpenVINO has the faster int8 kernels on x86. Elsewhere ONNX Runtime is tried first.
    """
    require_choice("runtime", runtime, get_args(Runtime))
    if precision != "int8" and runtime != "openvino" and find_spec("onnxruntime"):
        import onnxruntime

        if _CUDA in onnxruntime.get_available_providers():
            with redirect_stdout(sys.stderr):  # it prints, and stdout is for results
                onnxruntime.preload_dlls()  # finds CUDA and cuDNN where pip has put them
            return CudaNetwork
    names = ["openvino", "onnxruntime"]
    if platform.machine().lower() not in {"x86_64", "amd64"}:
        names.reverse()
    for name in names if runtime == "auto" else [runtime]:
        if find_spec(name):
            return OpenVinoNetwork if name == "openvino" else OnnxRuntimeNetwork
    missing = names[0] if runtime == "auto" else runtime
    raise IdrlError(ErrorCode.BAD_OPTION, f"{missing} is not installed for this Python")
