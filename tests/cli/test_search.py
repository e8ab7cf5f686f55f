"""`idrl search` with real worker processes, a real Ray and real trainings at toy size."""

import json
import subprocess
import time
import tomllib

import optuna
import pytest

from idrl.cli.main import main
from idrl.training.settings import DetectorSettings, read_settings

FUNCTION = """
import os, pathlib, random, signal, time

HERE = pathlib.Path(__file__).parent

def bowl(params):
    (HERE / f"{os.getpid()}.pid").touch()
    with (HERE / "calls").open("a+") as calls:
        print(params["x"], file=calls)
    if len((HERE / "calls").read_text().split()) >= 8 and (HERE / "trap").exists():
        action = (HERE / "trap").read_text()
        if action == "die":
            (HERE / "trap").unlink(missing_ok=True)
            os.kill(os.getpid(), signal.SIGKILL)
        (HERE / "caught").touch()
        time.sleep(600)
    return (params["x"] - 0.3) ** 2 + random.random() / 100

def faulty(params):
    print("chatter")
    return {"<b>nan": float("nan"), "none": None, "fine": params["x"]}[params["fault"]]
"""


@pytest.fixture
def search(tmp_path):
    (tmp_path / "mine.py").write_text(FUNCTION)
    (tmp_path / "space.toml").write_text("x = { low = -1, high = 1 }")

    def arguments(out, function="bowl"):
        objective = "--objective", f"{tmp_path}/mine.py:{function}"
        size = "--population", "4", "--steps", "3", "--workers", "2"
        return ["search", *objective, "--space", f"{tmp_path}/space.toml", *size, "--out", str(out)]

    return arguments


def trials(out):
    study = optuna.load_study(study_name="idrl", storage=f"sqlite:///{out}/study.db")
    return [(trial.params, trial.value) for trial in study.trials]


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in {"", "Z"}


def test_after_kill_9_no_worker_is_left_and_the_search_ends_as_an_unbroken_one(
    idrl_command, search, tmp_path, capsys
):
    (tmp_path / "trap").write_text("wait")
    with subprocess.Popen([*idrl_command, *search(tmp_path / "killed")]) as driver:
        while not (tmp_path / "caught").exists():
            assert driver.poll() is None
            time.sleep(0.05)
        driver.kill()
    deadline = time.monotonic() + 20
    while any(is_alive(path.stem) for path in tmp_path.glob("*.pid")):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    (tmp_path / "trap").unlink()
    assert main(search(tmp_path / "killed")) == main(search(tmp_path / "whole")) == 0
    assert trials(tmp_path / "killed") == trials(tmp_path / "whole")
    best = json.loads(capsys.readouterr().out.splitlines()[0])
    assert tomllib.loads((tmp_path / "killed" / "best.toml").read_text()) == best["params"]
    assert best["value"] == min(value for _, value in trials(tmp_path / "whole"))

    (tmp_path / "space.toml").write_text("x = { low = -2, high = 1 }")
    assert main(search(tmp_path / "whole")) == 1
    assert "settings: space" in capsys.readouterr().err


def test_on_ray_with_a_worker_killed_it_ends_as_a_local_one(
    idrl_command, loopback_ray, search, tmp_path
):
    (tmp_path / "trap").write_text("die")
    command = *idrl_command, *search(tmp_path / "ray"), "--ray", loopback_ray.address
    subprocess.run([*loopback_ray.enter, *command], check=True)
    assert not (tmp_path / "trap").exists()
    assert main(search(tmp_path / "local")) == 0
    assert trials(tmp_path / "ray") == trials(tmp_path / "local")


def test_failed_trials_are_recorded_and_the_search_goes_on(search, tmp_path, capfd):
    with (tmp_path / "space.toml").open("a") as space:
        space.write('\nfault = { choices = ["<b>nan", "none", "fine", "$unknown$"] }')
    assert main([*search(tmp_path / "out", "faulty"), "--method", "random", "--maximize"]) == 0
    summary = json.loads(capfd.readouterr().out)
    assert summary["complete"] + summary["failed"] == 16 and summary["params"]["fault"] == "fine"
    page = (tmp_path / "out" / "report.html").read_text()
    assert "it gave nan" in page and "KeyError" in page and "<b>" not in page


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (["--method", "OrignalPSO"], "not dragonfly"),
        (["--objective", "absent.py:f"], "cannot load"),
        (["--objective", "detector"], "--data"),
        (["--max-latency", "50"], "for the detector"),
    ],
)
def test_a_wrong_call_starts_no_study(search, tmp_path, capsys, change, message):
    assert main([*search(tmp_path / "out"), *change]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_detector_search_gives_settings_that_training_takes(toy_coco, tmp_path, capsys):
    (tmp_path / "base.toml").write_text("[detector]\ncrop = 128\npixels = 57344\nbatch_size = 2")
    size = "--population 2 --steps 1 --workers 1 --trial-steps 1 --trial-val-photos 1"
    given = "--data", str(toy_coco), "--config", f"{tmp_path}/base.toml", "--out", f"{tmp_path}/out"
    assert main(["search", *given, *size.split()]) == 0
    assert json.loads(capsys.readouterr().out)["complete"] == 4
    best = read_settings(DetectorSettings, tmp_path / "out" / "best.toml", "detector")
    scored = [(value, params) for params, value in trials(tmp_path / "out") if value is not None]
    value, params = max(scored, key=lambda pair: pair[0])
    assert value > 50 and params["frozen_blocks"] < 4
    assert best == read_settings(DetectorSettings, tmp_path / "base.toml", "detector", **params)
