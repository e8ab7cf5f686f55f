"""Runs an ONNX graph on OpenVINO or on ONNX Runtime."""

import io
import os
import platform
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, redirect_stdout
from functools import partial
from importlib.util import find_spec
from queue import LifoQueue
from typing import Any, ClassVar, Self, get_args

import numpy as np

from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.options import Precision, Runtime, require_choice
from idrl.inference.cores import usable_cores
from idrl.inference.graph_cache import CacheEntry
from idrl.inference.model_folder import Graph

_CUDA = "CUDAExecutionProvider"
_PROCESSOR = "FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES"


class CompiledNetwork(ABC):
    """Compiles its graph when first needed, so that `classify` never waits for the detector's.

    A stream runs one call at a time, on its share of the cores. Further calls wait their turn.
    """

    def __init__(self, graph: Graph, streams: int = 1) -> None:
        if streams < 1:
            raise IdrlError(ErrorCode.BAD_OPTION, f"streams must be 1 or more, not {streams}")
        self._graph, self._streams = graph, streams
        self._idle: LifoQueue[Any] = LifoQueue()
        self._compiling, self.compiled = threading.Lock(), False

    def with_streams(self, streams: int) -> Self:
        return self if streams == self._streams else type(self)(self._graph, streams)

    def warm_up(self) -> None:
        with self._compiling:
            if not self.compiled:
                for stream in self._compile(max(usable_cores() // self._streams, 1)):
                    self._idle.put(stream)
                self.compiled = True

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


def compile_ahead(networks: Iterable[object]) -> None:
    """Compiles on a spare core what a call will soon need. A failure is left for it to meet."""
    if waiting := [n for n in networks if isinstance(n, CompiledNetwork) and not n.compiled]:
        helper = ThreadPoolExecutor(1)
        for network in waiting:
            helper.submit(network.warm_up)
        helper.shutdown(wait=False)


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
        processor = [core.get_property("CPU", name) for name in _PROCESSOR], _vector_extensions()
        build = openvino.__version__, os.environ.get("ONEDNN_MAX_CPU_ISA")
        cached = CacheEntry(self._graph, (processor, build, settings, "joined in pairs"))
        if stored := cached.read():
            compiled = core.import_model(io.BytesIO(stored), "CPU", settings)
        elif _is_quantised(graph := core.read_model(self._graph.path)):
            _join_in_pairs(graph)
            compiled = core.compile_model(graph, "CPU", settings)
            cached.write(compiled.export_model().getvalue())
        else:  # which compiles quickly
            # In several streams, OpenVINO 2026.5 garbles the small weights that it expands.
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
        start = partial(onnxruntime.InferenceSession, self._graph.path, settings, self.providers)
        # With one thread a session runs in its caller's, so all streams can share its weights.
        return (
            [start()] * self._streams if threads == 1 else [start() for _ in range(self._streams)]
        )

    def _run(self, stream: Any, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        names = [output.name for output in stream.get_outputs()]
        return dict(zip(names, stream.run(None, inputs), strict=True))


class CudaNetwork(OnnxRuntimeNetwork):
    # By default cuDNN times every algorithm anew for each shape, and photos come in many.
    providers: ClassVar[list[object]] = [
        (_CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}),
        *OnnxRuntimeNetwork.providers,
    ]


def choose_runtime(
    runtime: Runtime, precision: Precision = "int8", classifier: bool = False
) -> type[CompiledNetwork]:
    """Float graphs go to CUDA where its provider is installed. It has no kernels for int8 ones.

    OpenVINO has the faster int8 kernels on x86, but with AVX2 alone it is slower over both of the
    classifier's looks. For those, and on other processors, ONNX Runtime is tried first.
    """
    require_choice("runtime", runtime, get_args(Runtime))
    if precision != "int8" and runtime != "openvino" and find_spec("onnxruntime"):
        import onnxruntime

        if _CUDA in onnxruntime.get_available_providers():
            with redirect_stdout(sys.stderr):  # it prints, and stdout is for results
                onnxruntime.preload_dlls()  # finds CUDA and cuDNN where pip has put them
            return CudaNetwork
    names = ["openvino", "onnxruntime"]
    is_x86 = platform.machine().lower() in {"x86_64", "amd64"}
    if not is_x86 or (classifier and "AVX512_ICL" not in _vector_extensions()):
        names.reverse()
    for name in names if runtime == "auto" else [runtime]:
        if find_spec(name):
            return OpenVinoNetwork if name == "openvino" else OnnxRuntimeNetwork
    missing = names[0] if runtime == "auto" else runtime
    raise IdrlError(ErrorCode.BAD_OPTION, f"{missing} is not installed for this Python")


def _vector_extensions() -> list[str]:
    return list(np.show_config("dicts")["SIMD Extensions"].get("found", []))


def _join_in_pairs(graph: Any) -> None:
    """Has each of DenseNet's stacks extend the one before, and not join all its parts anew.

    The values are the same, but the parts are freed at once, and there is less to gather.
    """
    stacks: dict[tuple[object, ...], Any] = {}
    for step in graph.get_ordered_ops():
        if step.get_type_name() == "Concat":
            parts = step.input_values()
            key = step.get_axis(), *((p.get_node().get_name(), p.get_index()) for p in parts)
            stacks[key] = step.output(0)
            if key[:-1] in stacks:
                step.set_arguments([stacks[key[:-1]], parts[-1]])
    graph.validate_nodes_and_infer_types()


def _is_quantised(graph: Any) -> bool:
    return any(step.get_type_name() == "FakeQuantize" for step in graph.get_ops())
