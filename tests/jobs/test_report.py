import csv
import json
import os
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pyarrow import parquet
from pycocotools.coco import COCO

from idrl.cli.main import main
from idrl.core.options import Options
from idrl.io.datasets.coco import read_coco
from idrl.jobs.folder import run_folder

HOSTILE = "=cmd|<img src=x onerror=alert(1)> é 垃圾.jpg"
TABLE = """file,time,latitude,longitude
a/x.jpg,2026-05-01 10:00,52.23,21.01
a/x.png,2026-05-03,52.24,21.02
"""
FORMAT_1 = {
    "job.json": '{"format": 1, "input": "/gone", "photos": 3, "model": "litter-1", '
    '"labels": ["glass", "metal"], "min_detection": 0.6, "min_confidence": 0}',
    "results.jsonl": '{"source": "a.jpg", "width": 4, "height": 4, "model": "litter-1", '
    '"profile": "default", "truncated": false, "objects": [{"label": "glass", "confidence": 0.5, '
    '"needs_review": true, "detection_confidence": 0.7, "box": [0.0, 0.0, 4.0, 4.0], "area": 16, '
    '"mask": {"size": [4, 4], "counts": "0`0"}}], "time": "2026-05-01T10:00:00+02:00", '
    '"place": {"latitude": 52.2, "longitude": 21.0}, '
    '"file": {"size": 9, "modified_ns": 1, "sha256": "00", "exif": ["time", "place"]}}\n'
    '{"source": "b.jpg", "error": {"code": "empty_file", "message": "the file is empty"}}\n'
    '{"source": "c.jp',
}
"""An output of the first release, killed in its third line. It must always open."""


@pytest.fixture
def photos(tmp_path, paint):
    for name, colours in {
        "a/x.jpg": ["red", "blue"],
        "a/x.png": ["lime"],
        "b/x.jpg": [],
        HOSTILE: ["blue"],
    }.items():
        paint(tmp_path / "in" / name, *colours)
    (tmp_path / "in" / "empty.jpg").touch()
    return tmp_path / "in"


@pytest.fixture
def job(tmp_path, photos, analysis):
    (tmp_path / "table.csv").write_text(TABLE)
    run_folder([str(photos)], tmp_path / "job", analysis, metadata=tmp_path / "table.csv")
    return tmp_path / "job"


def report(job, *arguments, status=0):
    assert main(["report", str(job), *map(str, arguments)]) == status
    return job / "report"


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_tables_hold_every_photo_and_keep_names_as_text(job):
    out = report(job, "--formats", "csv,parquet")
    assert [(r["source"], r["objects"], r["error"]) for r in table(out / "photos.csv")] == [
        (f"'{HOSTILE}", "1", ""),
        ("empty.jpg", "", "empty_file"),
        ("a/x.jpg", "2", ""),
        ("a/x.png", "1", ""),
        ("b/x.jpg", "0", ""),
    ]
    objects = parquet.read_table(out / "objects.parquet").to_pylist()
    assert [(o["source"], o["label"], o["x0"], o["area"], o["latitude"]) for o in objects] == [
        (HOSTILE, "plastic", 4, 200, None),
        ("a/x.jpg", "metal", 4, 200, 52.23),
        ("a/x.jpg", "plastic", 34, 200, 52.23),
        ("a/x.png", "glass", 4, 200, 52.24),
    ]
    assert [r["object"] for r in table(out / "objects.csv")] == ["1", "2", "3", "4"]
    metal = parquet.read_table(out / "photos.parquet")["count_metal"]
    assert metal.to_pylist() == [0, None, 1, 0, 0]


def test_a_name_that_is_not_unicode_is_exported(photos, paint, analysis, tmp_path):
    paint(photos / os.fsdecode(b"caf\xe9.jpg"), "blue")
    run_folder([str(photos)], tmp_path / "job", analysis)
    out = report(tmp_path / "job", "--formats", "csv,parquet", "--overlays")
    assert "caf\\udce9.jpg" in [row["source"] for row in table(out / "objects.csv")]


@pytest.mark.parametrize(
    ("arguments", "kept"),
    [
        (["--labels", "glass,metal"], ["metal", "glass"]),
        (["--min-confidence", 0.85], ["metal"]),
        (["--min-detection", 0.95], []),
    ],
)
def test_a_filter_drops_objects_and_keeps_photos(job, arguments, kept):
    out = report(job, "--formats", "csv", *arguments)
    assert [row["label"] for row in table(out / "objects.csv")] == kept
    assert len(table(out / "photos.csv")) == 5


@pytest.mark.parametrize("mask", ["rle", "polygons", "none"])
def test_pycocotools_reads_the_coco_file(photos, analysis, tmp_path, mask):
    run_folder([str(photos)], tmp_path / "job", replace(analysis, options=Options(0.5, mask=mask)))
    path = report(tmp_path / "job", "--formats", "coco", "--overlays") / "coco.json"
    coco = COCO(path)
    [glass] = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds("glass")))
    assert (coco.imgs[glass["image_id"]]["file_name"], glass["bbox"]) == (
        "a/x.png",
        [4, 20, 20, 10],
    )
    if mask != "none":
        assert coco.annToMask(glass)[20:30, 4:24].sum() == coco.annToMask(glass).sum() == 200
    assert [len(sample.instances) for sample in read_coco(path, photos).samples] == [1, 2, 1, 0]


def test_geojson_has_a_point_for_each_photo_with_a_place(job):
    document = json.loads((report(job, "--formats", "geojson") / "photos.geojson").read_text())
    first, _ = document["features"]
    assert first["geometry"] == {"type": "Point", "coordinates": [21.01, 52.23]}
    assert first["properties"].items() >= {"time": "2026-05-01T10:00:00", "objects": 2}.items()


def test_namesakes_get_an_overlay_each_and_overlays_are_never_input(job, photos, analysis):
    report(job, "--formats", "csv", "--overlays", "--out", photos / "report")
    drawn = photos / "report" / "overlays"
    for name, objects in ("a/x.jpg", True), ("a/x.png", True), ("b/x.jpg", False):
        before, after = (
            np.array(Image.open(p), int) for p in (photos / name, drawn / f"{name}.jpg")
        )
        assert (np.abs(after - before).max() > 100) == objects
    assert run_folder([str(photos)], job, analysis).photos == 5


def test_only_the_very_photos_are_drawn_on_wherever_they_are(job, photos, paint, tmp_path, capsys):
    moved = photos.rename(tmp_path / "moved")
    paint(moved / "b/x.jpg", "red")
    out = report(job, "--formats", "csv", "--overlays", "--photos", moved, status=3)
    assert json.loads(capsys.readouterr().out)["missing_overlays"] == 1
    assert (out / "overlays/a/x.jpg.jpg").exists() and not (out / "overlays/b").exists()


def test_overlays_outlive_their_photos(job, photos, tmp_path):
    report(job, "--formats", "csv", "--overlays")
    photos.rename(tmp_path / "unmounted")
    assert (
        report(job, "--formats", "csv", "--overlays", status=3) / "overlays/a/x.jpg.jpg"
    ).exists()


def test_a_label_that_was_left_out_has_no_count(job):
    first = table(report(job, "--formats", "csv", "--labels", "metal") / "photos.csv")[0]
    assert first["count_metal"].isdigit() and first["count_glass"] == ""


def test_the_page_is_self_contained_and_its_gallery_holds_the_least_sure(job):
    [line] = [text for text in (job / "results.jsonl").read_text().splitlines() if "=cmd" in text]
    record = json.loads(line)
    record["objects"] = [
        record["objects"][0] | {"confidence": 0.4 if n % 4 else 0.45, "kind": "bottle", "bin": "x"}
        for n in range(400)
    ]
    lines = (job / "results.jsonl").read_text().replace(line, json.dumps(record))
    (job / "results.jsonl").write_text(lines)
    page = (report(job, "--formats", "html") / "report.html").read_text()
    assert "not distinct items" in page and "<td>bottle</td><td>400</td>" in page
    assert "<td>plastic</td><td>401</td><td>99.5%</td><td>80,200</td>" in page
    assert page.count("data:image/jpeg") == page.count("plastic 40%, =cmd|&lt;img") == 200
    assert page.count("data:image/svg") == 2 and page.count("<img") == page.count('src="data:')


def test_an_unfinished_output_of_the_first_format_opens(tmp_path):
    for name, text in FORMAT_1.items():
        (tmp_path / name).write_text(text)
    out = report(tmp_path)
    assert [(r["source"], r["count_glass"]) for r in table(out / "photos.csv")] == [
        ("a.jpg", "1"),
        ("b.jpg", ""),
    ]
    assert "it has 2 of 3 photos" in (out / "report.html").read_text()


def test_what_cannot_be_reported_says_why(job, photos, capsys):
    def refusal(*arguments, status=2):
        report(*arguments, status=status)
        return capsys.readouterr().err

    assert "holds no job" in refusal(photos)
    assert "run it anew" in refusal(job, "--min-detection", 0.1)
    assert "choose from cardboard" in refusal(job, "--labels", "tin")
    assert "choose from csv" in refusal(job, "--formats", "xls")
    assert "holds other files" in refusal(job, "--out", photos, status=1)
    (job / "job.json").write_text('{"format": 2}')
    assert "upgrade idrl" in refusal(job, status=1)
