import json

import pytest

from idrl import IdrlError
from idrl.io.runs import open_run


def enter(folder, **settings):
    with open_run(folder, "detector", settings):
        return True


def test_only_the_same_settings_reopen_a_run(tmp_path):
    assert enter(tmp_path, zoom=(1, 2), seed=0)
    assert enter(tmp_path, zoom=(1, 2), seed=0)
    with pytest.raises(IdrlError, match=r"seed \(then 0\)"):
        enter(tmp_path, zoom=(1, 2), seed=1)


def test_two_runs_cannot_write_one_folder(tmp_path):
    with open_run(tmp_path, "detector", {}), pytest.raises(IdrlError, match="another run"):
        enter(tmp_path)


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "detector.safetensors").touch()
    with pytest.raises(IdrlError, match="holds other files"):
        enter(tmp_path)


def test_a_run_from_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(IdrlError, match="newer idrl"):
        enter(tmp_path)
