"""Streams, and the choice of a runtime."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from idrl import Pipeline
from idrl.inference import graph_cache, runtimes
from idrl.inference.model_folder import ModelFolder
from idrl.inference.runtimes import CudaNetwork, OpenVinoNetwork, choose_runtime

onnxruntime = pytest.importorskip("onnxruntime")

CROPS = np.random.default_rng(0).integers(0, 256, (4, 1, 168, 168, 3), np.uint8)


@pytest.fixture(scope="module")
def graph():
    return ModelFolder.open().graph("glance")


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


def test_only_the_classifier_without_avx512_leaves_openvino(monkeypatch):
    monkeypatch.setattr(runtimes.platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(runtimes, "_vector_extensions", lambda: ["X86_V3"])
    assert choose_runtime("auto", classifier=True) is choose_runtime("onnxruntime")
    assert choose_runtime("auto") is choose_runtime("openvino", classifier=True) is OpenVinoNetwork
    monkeypatch.setattr(runtimes, "_vector_extensions", lambda: ["X86_V3", "AVX512_ICL"])
    assert choose_runtime("auto", classifier=True) is OpenVinoNetwork


def test_a_cached_graph_gives_the_same_answer_and_a_damaged_one_is_replaced(tmp_path, monkeypatch):
    def answer():
        network = OpenVinoNetwork(ModelFolder.open().graph("closer"))
        return network(crops=CROPS[0], state=np.zeros((1, 256), np.float32))["values"]

    monkeypatch.setattr(graph_cache, "user_cache_path", lambda name: tmp_path)
    compiled = answer()
    [entry] = tmp_path.glob("graphs/*")
    with monkeypatch.context() as patched:
        patched.setattr("openvino.Core.compile_model", None)
        assert np.array_equal(answer(), compiled)
    whole = entry.read_bytes()
    entry.write_bytes(damaged := whole[:5_000_000] + bytes(9999) + whole[5_009_999:])
    assert np.array_equal(answer(), compiled) and entry.read_bytes() != damaged


def test_the_cache_is_bounded_and_may_be_unwritable(graph, tmp_path, monkeypatch):
    monkeypatch.setattr(graph_cache, "user_cache_path", lambda name: tmp_path)
    for number in range(12):
        graph_cache.CacheEntry(graph, number).write(b"compiled")
    assert len(list(tmp_path.glob("graphs/*"))) == 8

    (tmp_path / "file").touch()
    monkeypatch.setattr(graph_cache, "user_cache_path", lambda name: tmp_path / "file")
    (cached := graph_cache.CacheEntry(graph, 0)).write(b"compiled")
    assert cached.read() is None


def test_a_first_photo_has_the_later_graphs_compiled_while_the_proposer_runs(street, monkeypatch):
    pipeline, compiled = Pipeline.load(), threading.Event()
    proposer, closer = pipeline.networks["proposer"], pipeline.networks["closer"]
    compile_, run = closer._compile, proposer._run
    monkeypatch.setattr(closer, "_compile", lambda n: (compile_(n), compiled.set())[0])
    monkeypatch.setattr(proposer, "_run", lambda *call: compiled.wait(60) and run(*call))
    assert len(pipeline.predict(street).objects) == 2


def test_joining_stacks_in_pairs_changes_no_value(tmp_path, monkeypatch, street):
    def proposed(cache):
        monkeypatch.setattr(graph_cache, "user_cache_path", lambda name: tmp_path / cache)
        network = OpenVinoNetwork(ModelFolder.open().graph("proposer"))
        return network(pixels=np.asarray(street.resize((160, 128)))[None])["features"]

    def join(graph):
        in_pairs(graph)
        widths.extend(s.get_input_size() for s in graph.get_ops() if s.get_type_name() == "Concat")

    in_pairs, widths = runtimes._join_in_pairs, []
    monkeypatch.setattr(runtimes, "_join_in_pairs", join)
    paired = proposed("paired")
    monkeypatch.setattr(runtimes, "_join_in_pairs", lambda graph: None)
    assert np.array_equal(paired, proposed("whole")) and max(widths) <= 4
