"""The shipped graphs against the PyTorch weights that ship beside them."""

import numpy as np
import pytest
import torch

from idrl import Pipeline
from idrl.inference.model_folder import Graph, ModelFolder, weights_file
from idrl.inference.runtimes import choose_runtime
from idrl.io.photos import read_photo
from idrl.models.torch_network import TorchNetwork
from idrl.training.detector import WEIGHTS, load_detector
from idrl.training.detector_learner import as_detector
from idrl.training.export.folder import _untuned
from idrl.training.export.fp16 import halve
from idrl.training.export.graphs import serialise, to_onnx
from idrl.training.export.rounding import round_weights


@pytest.mark.parametrize("runtime", ["openvino", "onnxruntime"])
def test_the_exported_detector_draws_what_the_eager_one_does(make_street, street, runtime):
    pytest.importorskip(runtime)
    eager = as_detector(load_detector(weights_file(None, WEIGHTS)))
    exported = Pipeline.load(runtime=runtime).detector
    pictures = street, street.resize((333, 601)), street.resize((200, 150)), make_street(cans=())
    for picture, count in zip(pictures, (2, 2, 2, 0), strict=True):
        photo = read_photo(picture)
        ours, theirs = (
            sorted(detector.find(photo, photo.box, 640 * 480, 0.7), key=lambda d: d.mask.box)
            for detector in (exported, eager)
        )
        assert len(ours) == len(theirs) == count
        for one, other in zip(ours, theirs, strict=True):
            assert one.mask.iou(other.mask) > 0.95
            assert one.score == pytest.approx(other.score, abs=0.04)


def test_a_float16_graph_is_half_the_size_and_gives_nearly_the_same(tmp_path):
    head = load_detector(weights_file(None, WEIGHTS)).mask_head
    features = np.random.default_rng(0).random((1, 64, 32, 40), np.float32)
    pixels, boxes = np.zeros((1, 128, 160, 3), np.uint8), np.array([[8, 8, 140, 90]], np.float32)
    inputs = {"features": features, "pixels": pixels, "boxes": boxes}
    size = len(serialise(graph := to_onnx(head, inputs)))
    halve(graph)
    assert (tmp_path / "head.onnx").write_bytes(serialise(graph)) < 0.6 * size
    halved = choose_runtime("auto")(Graph.at(tmp_path / "head.onnx"))(**inputs)
    np.testing.assert_allclose(halved["masks"], TorchNetwork(head)(**inputs)["masks"], atol=0.1)


def test_rounding_with_the_inputs_in_view_beats_rounding_to_nearest():
    torch.manual_seed(0)
    inputs = torch.randn(2000, 20) @ torch.randn(20, 150) + 0.3 * torch.randn(2000, 150)
    weights = torch.randn(8, 150)
    whole, scales = round_weights(weights, inputs.T.cov(), 63)
    nearest = (weights / scales[:, None]).round()
    ours, plain = ((inputs @ (w * scales[:, None] - weights).T).std() for w in (whole, nearest))
    assert np.abs(whole.numpy()).max() <= 63 and ours < 0.5 * plain


def test_a_threshold_that_a_classifier_had_a_say_in_is_kept_only_with_that_classifier():
    shipped = ModelFolder.open()
    assert _untuned(shipped, shipped) == (shipped.manifest.detector.min_detection, 1 / 3)
    assert _untuned(shipped, None) == _untuned(None, shipped) == (0.6, 0)
