import json
import os
import resource
import shutil
import subprocess
import time
from dataclasses import replace

import pytest
from PIL import ExifTags, Image

from idrl import IdrlError, Limits
from idrl.cli.main import main
from idrl.core.options import Options
from idrl.inference.ignored_region import IgnoredRegion
from idrl.io.runs import open_run
from idrl.jobs.folder import Outcome, run_folder

FIRST = {
    "a/x.jpg": ["metal"],
    "a/x.png": ["glass"],
    "b/=é 垃圾 [1].JPG": [],
    "b/x.jpg": ["plastic"],
}


@pytest.fixture
def photos(tmp_path, paint):
    for name, colours in zip(FIRST, (["red"], ["lime"], [], ["blue"]), strict=True):
        paint(tmp_path / "in" / name, *colours)
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(photos, out, analysis):
    def run(*inputs, out=out, metadata=None, **changes):
        inputs = [str(path) for path in inputs or [photos]]
        return run_folder(inputs, out, replace(analysis, **changes), metadata=metadata)

    return run


def records(out):
    """By source. Fails on a torn line, or on a photo that has two."""
    text = (out / "results.jsonl").read_text()
    assert text.endswith("\n")
    lines = [json.loads(line) for line in text.splitlines()]
    by_source = {line["source"]: line for line in lines}
    assert len(by_source) == len(lines)
    return by_source


def labels(out):
    return {
        source: line["error"]["code"] if "error" in line else [o["label"] for o in line["objects"]]
        for source, line in records(out).items()
    }


def test_each_photo_gets_one_line_and_a_finished_job_is_left_alone(run, photos, out):
    for name in ".DS_Store", "a/._x.jpg", "Thumbs.db", "notes.txt":
        (photos / name).touch()
    (photos / "a" / "loop").symlink_to(photos)
    assert run() == Outcome(photos=4, processed=4, failed=0)
    assert labels(out) == FIRST
    written = (out / "results.jsonl").stat().st_mtime_ns
    assert run() == Outcome(photos=4, processed=0, failed=0)
    assert (out / "results.jsonl").stat().st_mtime_ns == written


def test_an_output_inside_the_input_is_never_read(run, photos, paint):
    run(out=photos / "out")
    paint(photos / "out" / "stray.jpg")
    assert run(out=photos / "out").processed == 0
    with pytest.raises(IdrlError, match="name another --out"):
        run(out=photos)


def test_new_changed_and_failed_photos_are_taken_in(run, photos, out, paint):
    (photos / "broken.jpg").write_text("<html>")
    (photos / "dangling.jpg").symlink_to("nowhere")
    assert run().failed == 2
    assert labels(out) == FIRST | {"broken.jpg": "not_a_photo", "dangling.jpg": "not_found"}
    for name in "broken.jpg", "new.jpg", "a/x.jpg":
        paint(photos / name, "lime", "lime")
    (photos / "dangling.jpg").unlink()
    assert run() == Outcome(photos=6, processed=3, failed=0)
    assert labels(out) == FIRST | {k: ["glass"] * 2 for k in ("broken.jpg", "new.jpg", "a/x.jpg")}


def test_a_change_that_keeps_the_size_is_noticed(run, photos, out, paint):
    paint(photos / "c.bmp", "red")
    run()
    paint(photos / "c.bmp", "lime")
    os.utime(photos / "c.bmp", (1, 1))
    assert run().processed == 1 and labels(out)["c.bmp"] == ["glass"]


def test_raising_a_limit_lets_a_refused_photo_in(run, out, patches):
    strict = type(patches)(patches.manifest, patches.networks, Limits(mebibytes=1e-5))
    assert run(pipeline=strict).failed == 4 and set(labels(out).values()) == {"too_large"}
    assert run() == Outcome(photos=4, processed=4, failed=0)


def test_a_photo_that_breaks_the_code_does_not_block_the_job(run, out, patches, monkeypatch):
    monkeypatch.setattr(type(patches.classifier), "_name", lambda *_: 1 / 0)
    assert run().failed == 3
    assert "ZeroDivisionError" in records(out)["a/x.jpg"]["error"]["message"]


def test_results_follow_a_copied_and_renamed_input(run, photos, out, tmp_path):
    run()
    copy = shutil.copytree(photos, tmp_path / "copy", copy_function=shutil.copy)  # with new dates
    (copy / "a").rename(copy / "c")
    assert run(copy) == Outcome(photos=4, processed=0, failed=0)
    assert labels(out) == {name.replace("a/", "c/"): found for name, found in FIRST.items()}
    assert json.loads((out / "job.json").read_text())["input"] == str(copy)


def test_a_second_input_folder_can_join_the_job(run, photos, out):
    run(photos / "a")
    assert run(photos / "a", photos / "b").processed == 2 and labels(out) == FIRST


def test_a_result_outlives_its_photo(run, photos, out):
    run()
    (photos / "a/x.png").unlink()
    assert run().photos == 4 and labels(out) == FIRST


def test_other_photos_with_the_same_names_do_not_overwrite_the_results(run, out, tmp_path, paint):
    run()
    paint(tmp_path / "tuesday" / "a/x.jpg", "blue", "blue")
    with pytest.raises(IdrlError, match="results for other photos"):
        run(tmp_path / "tuesday")
    assert labels(out) == FIRST


def test_other_settings_or_another_model_are_refused(run, patches):
    run()
    with pytest.raises(IdrlError, match=r"settings: min_detection \(then 0\.5\), profile"):
        run(options=Options(0.6, profile="fast"))
    files = patches.manifest.files | {"glance.onnx": "retrained"}
    retrained = type(patches)(
        patches.manifest.model_copy(update={"files": files}), patches.networks
    )
    with pytest.raises(IdrlError, match="settings: model"):
        run(pipeline=retrained)


def test_two_jobs_cannot_write_one_output(run, out, analysis):
    with open_run(out, "predict", analysis.settings), pytest.raises(IdrlError, match="another run"):
        run()


@pytest.mark.parametrize("lost", [1, 2, 90])
def test_torn_and_damaged_lines_are_done_again(run, out, lost):
    run()
    first, *rest = (out / "results.jsonl").read_bytes().splitlines(keepends=True)
    (out / "results.jsonl").write_bytes(b"\0" * 9 + first[9:] + b"".join(rest)[:-lost])
    assert run().processed == 2 and labels(out) == FIRST


def test_a_full_disk_leaves_whole_lines_and_the_job_goes_on(run, out):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1300, limits[1]))
    try:
        with pytest.raises(IdrlError, match="make room"):
            run()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert 0 < (done := len(records(out))) < 4
    assert run().processed == 4 - done and labels(out) == FIRST


def test_a_killed_job_goes_on_with_the_shipped_model(
    idrl_command, shipped, make_street, tmp_path, out, monkeypatch
):
    (streets := tmp_path / "streets").mkdir()
    for number in range(12):
        street = make_street((128, 96), [(20, 30, 90, 64)], seed=number)
        street.save(streets / f"{number}.jpg")
    arguments = ["predict", str(streets), "--out", str(out), "--runtime", "onnxruntime"]
    with subprocess.Popen([*idrl_command, *arguments]) as job:
        results = out / "results.jsonl"
        while job.poll() is None and not (results.exists() and results.stat().st_size):
            time.sleep(0.005)
        job.kill()
    assert 0 < len(records(out)) < 12
    monkeypatch.setattr("idrl.cli.predict.load_pipeline", lambda _: shipped)
    assert main(arguments) == 0
    lines = records(out)
    assert len(lines) == 12 and any(line["objects"] for line in lines.values())
    for name, line in lines.items():
        assert line.items() >= shipped.predict(streets / name, name=name).to_dict().items()


def test_a_table_gives_time_and_place_only_to_photos_without_them(
    run, photos, out, paint, tmp_path
):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2026:05:01 08:00:00"
    paint(photos / "own.jpg", exif=exif)
    for day, processed in ("02", 5), ("03", 0):  # a corrected table costs no inference
        rows = [f"{name},2026-05-{day} 10:00,1.5,-2" for name in ("own.jpg", "a/x.jpg")]
        (tmp_path / "table.csv").write_text("\n".join(["file,time,lat,lon", *rows]))
        assert run(metadata=tmp_path / "table.csv").processed == processed
        lines = records(out)
        assert lines["own.jpg"]["time"] == "2026-05-01T08:00:00"
        assert lines["own.jpg"]["place"] == {"latitude": 1.5, "longitude": -2}
        assert lines["a/x.jpg"]["time"] == f"2026-05-{day}T10:00:00"
        assert lines["b/x.jpg"]["time"] is None
    (tmp_path / "table.csv").write_text("file,time\na/x.jpg,")
    run(metadata=tmp_path / "table.csv")
    assert records(out)["a/x.jpg"]["time"] is None
    assert records(out)["a/x.jpg"]["place"] == {"latitude": 1.5, "longitude": -2}


def test_objects_in_the_ignored_region_are_left_out(run, photos, out, paint, tmp_path):
    paint(photos / "three.png", "red", "lime", "blue")
    Image.new("RGB", (64, 96)).save(photos / "upright.png")
    mask = Image.new("L", (48, 32))
    mask.paste(255, (0, 0, 20, 32))  # all of the first patch, and under half of the second
    mask.save(tmp_path / "mask.png")
    run(ignored=IgnoredRegion.read(tmp_path / "mask.png"))
    assert labels(out)["three.png"] == ["glass", "plastic"]
    assert labels(out)["upright.png"] == "bad_data"
    with pytest.raises(IdrlError, match="settings: ignore"):
        run()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent", "--out", "out"], "does not exist"),
        (["empty", "--out", "out"], "holds no photo"),
        (["in", "--ray", "auto"], "need --out"),
        (["in", "--out", "out", "--ignore", "absent.png"], "cannot read absent.png"),
        (["s3://key:hunter2@bucket/photos"], "reads a URL"),
        (["s3://key:12/hunter2@bucket/photos", "--out", "out"], "percent-encode"),
        (["s4://key:hunter2@bucket/photos", "--out", "out"], "not of the form"),
    ],
)
def test_a_wrong_call_writes_nothing(photos, out, patches, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(photos.parent)
    monkeypatch.setattr("idrl.cli.predict.load_pipeline", lambda _: patches)
    (photos.parent / "empty").mkdir()
    assert main(["predict", *arguments]) == 2
    assert cause in (log := capsys.readouterr().err) and "hunter2" not in log and not out.exists()
