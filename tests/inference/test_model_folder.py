import json
import shutil

import pytest

from idrl import ErrorCode, IdrlError, Pipeline
from idrl.inference.model_folder import ModelFolder


def rewrite(folder, **changes):
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(manifest | changes))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "closer.onnx").unlink(), r"closer\.onnx is missing"),
        (lambda folder: (folder / "glance.onnx").write_text("x"), r"glance\.onnx is damaged"),
        (lambda folder: (folder / "model.json").write_text("{"), r"model\.json is not valid"),
        (lambda folder: (folder / "model.json").unlink(), "not a model folder"),
        (lambda folder: rewrite(folder, format=99, labels=None), "format 99, which is newer"),
        (lambda folder: rewrite(folder, detector={}), r"damaged: detector\.pixels"),
        (lambda folder: rewrite(folder, labels=["a", "b"]), "2 labels"),
    ],
)
def test_a_damaged_folder_is_refused_with_the_cause(tmp_path, street, damage, cause):
    folder = shutil.copytree(ModelFolder.open().path, tmp_path / "model")
    damage(folder)
    with pytest.raises(IdrlError, match=cause) as caught:
        Pipeline.load(folder).classify(street)
    assert caught.value.code == ErrorCode.BAD_MODEL


def test_the_shipped_files_are_whole_small_and_free_of_build_paths():
    folder = ModelFolder.open()
    contents = [folder.file(name).read_bytes() for name in folder.manifest.files]
    assert max(map(len, contents)) < 50e6  # the whole is limited as a wheel, in test_wheel.py
    assert not any(b"site-packages" in content for content in contents)
