"""Streams, and the choice of a runtime."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from idrl.inference import runtimes
from idrl.inference.model_folder import ModelFolder
from idrl.inference.runtimes import CudaNetwork, choose_runtime

onnxruntime = pytest.importorskip("onnxruntime")

CROPS = np.random.default_rng(0).integers(0, 256, (4, 1, 168, 168, 3), np.uint8)


@pytest.fixture(scope="module")
def graph():
    return ModelFolder.open().file("glance.onnx")


@pytest.mark.parametrize("runtime", ["openvino", "onnxruntime"])
def test_streams_run_at_once_and_give_the_serial_answers(graph, runtime, monkeypatch):
    network = choose_runtime(runtime)(graph).with_streams(2)
    serial = [network(crops=crops)["values"] for crops in CROPS]
    network.release_buffers()
    both, run = threading.Barrier(2, timeout=60), network._run
    monkeypatch.setattr(network, "_run", lambda *call: (both.wait(), run(*call))[1])
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda crops: network(crops=crops)["values"], CROPS))
    assert np.array_equal(together, serial) and not np.array_equal(*serial[:2])


def test_streams_share_out_the_quota(graph, monkeypatch):
    monkeypatch.setattr(runtimes, "usable_cores", lambda: 6)
    network = choose_runtime("onnxruntime")(graph, streams=2)
    network.warm_up()
    assert [s.get_session_options().intra_op_num_threads for s in network._idle.queue] == [3, 3]


def test_only_float_graphs_go_to_cuda_and_only_where_it_is_installed(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    assert choose_runtime("auto", "fp16") is not CudaNetwork
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    assert choose_runtime("auto", "fp16") is choose_runtime("onnxruntime", "fp32") is CudaNetwork
    assert CudaNetwork not in {choose_runtime("auto", "int8"), choose_runtime("openvino", "fp32")}
