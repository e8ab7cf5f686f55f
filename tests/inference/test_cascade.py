"""The cascade of the sorting belt: plastic into PET and HDPE, and PET by colour."""

import json

import numpy as np
import pytest
from onnx import numpy_helper, parser, save
from PIL import Image

from idrl import IdrlError
from idrl.core.result import Verdict
from idrl.inference.cascade import Cascade
from idrl.io.files import sha256
from idrl.io.photos import read_photo

BLUE, GREEN, WHITE = (60, 110, 200), (50, 170, 90), (235, 235, 225)
GLANCE = """
<ir_version: 10, opset_import: ["": 17]>
glance (uint8[N, 16, 16, 3] crops) => (float[N, 4] values, float[N, 2] probabilities) {
    pixels = Cast<to = 1>(crops)
    colour = ReduceMean<axes = [1, 2], keepdims = 0>(pixels)
    logits = Gemm(colour, weights, bias)
    probabilities = Softmax(logits)
    values = MatMul(probabilities, rewards)
}
"""
CONFIG = """
[plastic]
refine = "polymers"

[PET]
refine = "colours"
"""


def train(folder, shipped, examples):
    """A model folder whose classifier is a softmax regression on a crop's mean colour."""
    rng = np.random.default_rng(0)
    pairs = [(colour, n) for n, colours in enumerate(examples.values()) for colour in colours] * 50
    colours = (np.array([colour for colour, _ in pairs]) + rng.normal(0, 15, (len(pairs), 3))) / 128
    features, truth = np.c_[colours, np.ones(len(pairs))], np.eye(2)[[n for _, n in pairs]]
    weights = np.zeros((4, 2))
    for _ in range(500):
        odds = np.exp(features @ weights)
        weights -= 0.4 * features.T @ (odds / odds.sum(1, keepdims=True) - truth) / len(pairs)

    model = parser.parse_model(GLANCE)
    rewards = [[1, -1, 0.4, -9], [-1, 1, 0.4, -9]]  # it never looks closer
    for name, value in {
        "weights": weights[:3] / 128,
        "bias": weights[3],
        "rewards": rewards,
    }.items():
        model.graph.initializer.append(numpy_helper.from_array(np.float32(value), name))
    folder.mkdir()
    files = [folder / name for name in shipped.files if name.endswith(".onnx")]
    for file in files:
        save(model, file)
    manifest = shipped.model_dump() | {
        "labels": list(examples),
        "classifier": {"side": 16, "margin": 0},
        "files": {file.name: sha256(file) for file in files},
    }
    (folder / "model.json").write_text(json.dumps(manifest))


class AllPlastic:
    labels = "plastic", "glass"

    def judge(self, photo, boxes):
        return [Verdict("plastic", False, {"plastic": 0.8, "glass": 0.2}, False)]


@pytest.fixture(scope="module")
def read(tmp_path_factory, pipeline):
    folder = tmp_path_factory.mktemp("cascade")
    train(folder / "polymers", pipeline.manifest, {"PET": [BLUE, GREEN], "HDPE": [WHITE]})
    train(folder / "colours", pipeline.manifest, {"blue PET": [BLUE], "green PET": [GREEN]})
    train(folder / "others", pipeline.manifest, {"PET": [BLUE, GREEN], "plastic": [WHITE]})

    def read(text):
        (folder / "belt.toml").write_text(text)
        return Cascade.read(folder / "belt.toml", AllPlastic())

    return read


def name(cascade, *colours, detection=0.7):
    views = [(read_photo(Image.new("RGB", (20, 20), c)), (0, 0, 20, 20)) for c in colours]
    return cascade.name(views, detection, 0.6, 0)


def test_trained_classifiers_refine_a_label_in_turn(read):
    cascade = read(CONFIG)
    assert cascade.labels == ["plastic", "glass", "PET", "HDPE", "blue PET", "green PET"]
    assert name(cascade, WHITE).path == ("plastic", "HDPE")
    assert name(cascade, GREEN).path == ("plastic", "PET", "green PET")
    sure, split = name(cascade, BLUE), name(cascade, BLUE, GREEN, BLUE)
    assert sure.path == split.path == ("plastic", "PET", "blue PET")
    assert split.confidence < 0.6 < sure.confidence < 0.8


def test_an_object_keeps_the_finest_label_whose_thresholds_it_meets(read):
    cascade = read(CONFIG + '["blue PET"]\nmin_confidence = 0.9\n[HDPE]\nmin_detection = 0.4')
    assert name(cascade, BLUE).path == ("plastic", "PET")
    assert name(cascade, BLUE, detection=0.5) is None
    assert name(cascade, WHITE, detection=0.5).path == ("plastic", "HDPE")
    assert cascade.least_detection(0.6) == 0.4


def test_a_refiner_may_give_back_the_label_that_it_refines(read):
    assert name(read('[plastic]\nrefine = "others"'), WHITE).path == ("plastic",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[PET]\nmin_confidence = 0.5", "choose from plastic, glass"),
        ("[glass]\nmin_confidence = 50", "glass.min_confidence: .* less than or equal to 1"),
        ("[glass]\nthreshold = 0.5", "glass.threshold"),
        ("[glass]\nrefine = 'absent'", "absent: No such file"),
        ("[glass", "not valid"),
    ],
)
def test_a_wrong_configuration_names_the_place(read, text, cause):
    with pytest.raises(IdrlError, match=cause):
        read(text)
