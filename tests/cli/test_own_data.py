"""From labelled photos to a model folder, at toy size. Downloads the public encoders and SAM."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from idrl import Pipeline
from idrl.cli.main import build_parser
from idrl.cli.train import _detector_settings
from idrl.io.datasets.coco import read_coco

SETTINGS = """
[detector]
steps = 6
validations = 3
crop = 128
batch_size = 2
pixels = 57344
learning_rate = 1e-4

[classifier]
steps = 150
epochs = 2
views = 2
side = 56
"""


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    (folder / "toy.toml").write_text(SETTINGS)
    return folder


def training(stage, data, work, name=None):
    return "train", stage, data, "--config", work / "toy.toml", "--out", work / (name or stage)


@pytest.fixture(scope="module")
def runs(idrl, toy_coco, work):
    idrl(*training("all", toy_coco, work, "model"))
    return work / "model" / "runs"


def test_the_exported_model_finds_and_names_the_users_objects(toy_coco, work, runs):
    for runtime in "openvino", "onnxruntime":
        result = Pipeline.load(work / "model", runtime=runtime).predict(toy_coco.parent / "5.jpg")
        assert [o.label for o in sorted(result.objects, key=lambda o: o.box)] == ["red", "blue"]
        assert [o.kind for o in result.objects] == [None, None]
    assert "Mask AP50, blue" in (work / "model" / "report.html").read_text()


def test_a_finished_model_is_not_passed_off_as_a_new_one(idrl, toy_coco, work, runs):
    shutil.copytree(work / "model", work / "tidied", ignore=shutil.ignore_patterns("runs"))
    assert "finished model" in idrl(*training("all", toy_coco, work, "tidied"), status=1).stderr


def test_another_detectors_false_alarms_are_not_taken_for_its_own(idrl, toy_coco, work, runs):
    arguments = training("classifier", toy_coco, work, runs / "classifier")
    assert "settings: detector;" in idrl(*arguments, status=1).stderr


def test_two_models_are_compared_in_one_report(idrl, toy_coco, work, runs):
    idrl("export", "--out", work / "shipped")
    models = "--model", work / "model", "--model", work / "shipped"
    own, shipped = json.loads(idrl("eval", toy_coco, *models, "--report", work / "a.html").stdout)
    assert own["both_stages"]["right_label"] > 90 and shipped["both_stages"]["right_label"] is None
    page = (work / "a.html").read_text()
    assert f"<th>{own['model']}</th><th>{shipped['model']}</th>" in page


def test_a_killed_training_ends_as_an_unbroken_one(idrl, idrl_command, toy_coco, work, runs):
    split = json.loads((runs / "detector" / "split.json").read_text())
    document = json.loads(toy_coco.read_text())
    for part in "train", "val":
        names = {Path(path).name for path in split[part]}
        images = [image for image in document["images"] if image["file_name"] in names]
        ids = {image["id"] for image in images}
        kept = [each for each in document["annotations"] if each["image_id"] in ids]
        (work / f"{part}.json").write_text(
            json.dumps(document | {"images": images, "annotations": kept})
        )
    arguments = training("detector", work / "train.json", work, "killed")
    arguments += "--val", work / "val.json", "--images", toy_coco.parent
    with subprocess.Popen([*idrl_command, *arguments]) as process:
        while process.poll() is None and not (work / "killed" / "checkpoint.safetensors").exists():
            time.sleep(0.02)
        process.kill()
    assert "step 2:" not in (log := idrl(*arguments).stderr) and "step 6:" in log
    for name in "validations.json", "detector.safetensors":
        assert (work / "killed" / name).read_bytes() == (runs / "detector" / name).read_bytes()
    (work / "killed" / "checkpoint.safetensors").unlink()
    assert "step" not in idrl(*arguments).stderr
    assert "seed (then 0)" in idrl(*arguments, "--seed", 1, status=1).stderr


def test_boxes_alone_point_to_label_which_outlines_them(idrl, toy_coco, work):
    boxes = "0.jpg,red,20,30,110,75", "1.jpg,red,23,30,113,75"
    (work / "boxes.csv").write_text("\n".join(["file,label,x0,y0,x1,y1", *boxes]))
    images = "--images", toy_coco.parent
    refusal = idrl(*training("detector", work / "boxes.csv", work, "boxes"), *images, status=1)
    assert "idrl label" in refusal.stderr

    idrl("label", work / "boxes.csv", *images, "--side", 512, "--out", work / "masks.json")
    assert "model-labelled" in json.loads((work / "masks.json").read_text())["info"]["description"]
    drawn, true = (
        read_coco(path).samples[1].instances[0] for path in (work / "masks.json", toy_coco)
    )
    assert drawn.mask.iou(true.mask) > 0.8


def test_steps_override_a_files_minutes(tmp_path):
    (config := tmp_path / "a.toml").write_text("[detector]\nminutes = 90")
    command = f"train detector a.json --out b --config {config}".split()
    asked = (build_parser().parse_args([*command, *more]) for more in ([], ["--steps", "5"]))
    assert [_detector_settings(options).minutes for options in asked] == [90, None]


def test_a_label_that_only_validation_has_stops_training_at_once(idrl, toy_coco, work):
    (work / "val.csv").write_text("file,label\n0.jpg,green\n")
    arguments = *training("classifier", toy_coco, work, "green"), "--images", toy_coco.parent
    assert "green" in idrl(*arguments, "--val", work / "val.csv", status=1).stderr
    assert not (work / "green").exists()
