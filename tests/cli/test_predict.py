import json
import shutil
import subprocess
import sys

import pytest


@pytest.fixture
def folder(tmp_path, street_jpeg):
    (tmp_path / "a.jpg").write_bytes(street_jpeg[:4000])
    (tmp_path / "b é.jpg").write_bytes(street_jpeg)
    (tmp_path / "c.jpg").write_text("<html>")
    return tmp_path


def test_a_bad_photo_gets_its_line_and_the_job_goes_on(idrl, pipeline, folder):
    done = idrl("predict", folder, "--mask", "polygons", status=3)
    first, second, third = map(json.loads, done.stdout.splitlines())
    assert (first["source"], first["error"]["code"]) == (str(folder / "a.jpg"), "damaged_photo")
    assert second == pipeline.predict(folder / "b é.jpg", mask="polygons").to_dict()
    assert third["error"]["code"] == "not_a_photo"


def test_classify_prints_the_pipelines_answer(idrl, pipeline, folder):
    done = idrl("classify", folder / "b é.jpg")
    assert json.loads(done.stdout) == pipeline.classify(folder / "b é.jpg").to_dict()


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["absent.jpg"], 2, "does not exist"),
        (["--min-detection", "nan"], 2, "from 0 to 1"),
        (["--labels", "tin"], 2, "choose from cardboard"),
        (["--max-megapixels", "nan"], 2, "above 0"),
        (["--labels", "platsic"], 2, "maybe 'plastic'"),
        (["--profile", "fats"], 2, "maybe you meant 'fast'"),
        (["--min-detecton", "1"], 2, "--min-detecton"),
        (["--model", "."], 1, "not a model folder"),
        (["--out", "/dev/null/job"], 1, "cannot use /dev/null/job"),
    ],
)
def test_a_wrong_call_is_one_line(idrl, folder, arguments, status, cause):
    done = idrl("predict", folder, *arguments, status=status)
    assert cause in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


def test_serving_and_jobs_need_no_extra_and_other_commands_say_what_they_lack(folder):
    script = (
        "import sys; absent = 'av cv2 jinja2 matplotlib onnx pyarrow ray torch'.split();"
        "sys.modules.update(dict.fromkeys(absent)); import idrl.server;"
        "from idrl.cli.main import main; sys.exit(main())"
    )

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-c", script, *arguments], capture_output=True, text=True
        )

    assert run("predict", folder / "b é.jpg", "--out", folder / "job").returncode == 0
    assert len(json.loads((folder / "job" / "results.jsonl").read_text())["objects"]) == 2
    assert "pip install '.[report]'" in run("report", folder / "job").stderr
    assert "pip install '.[video]'" in run("count", "0", "--line", "0,0,9,9").stderr
    assert "pip install '.[train]'" in run("export", "--out", folder / "model").stderr


@pytest.mark.skipif(not shutil.which("unshare"), reason="needs unshare for a network namespace")
def test_predict_needs_no_network(idrl_command, folder):
    if subprocess.run(["unshare", "-rn", "true"]).returncode:
        pytest.skip("no network namespace can be made here")
    lines = subprocess.check_output(
        ["unshare", "-rn", *idrl_command, "predict", folder / "b é.jpg"]
    )
    assert len(json.loads(lines)["objects"]) == 2


def test_eval_scores_outlines_and_labels(idrl, toy_coco, tmp_path):
    (tmp_path / "map.csv").write_text("category,material\nred,metal\nblue,\n")
    figures = json.loads(idrl("eval", toy_coco, "--label-map", tmp_path / "map.csv").stdout)
    assert figures["detector"]["mask"]["ap50"] > 90
    assert sum(figures["classifier"]["confusion"]["metal"].values()) == 12
