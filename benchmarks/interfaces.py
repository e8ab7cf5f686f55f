"""Times each command and protocol on a usual input, and on ten times as much.

    python benchmarks/interfaces.py data/taco/test.json toronto_items.csv

Run it on an idle machine. Each command is timed whole, with its start.
"""

import argparse
import base64
import json
import math
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from belt_scenes import LINE, STYLES, Scene, cut_outs
from served import served

from idrl.inference.model_folder import weights_file
from idrl.io.datasets.coco import write_coco
from idrl.io.datasets.formats import Reader
from idrl.io.datasets.samples import Instance, Sample, evenly
from idrl.io.photos import read_photo, to_jpeg
from idrl.io.tables import read_table

PHOTOS, OUTLINED, PIECES, QUESTIONS, POSTED = 10, 2, 12, 10, 8
LABELS = Path(__file__).parents[1] / "recipe" / "taco-labels.csv"

type Timings = Iterator[tuple[str, float]]


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def idrl(*arguments: object) -> float:
    command = [sys.executable, "-m", "idrl", *map(str, arguments)]
    return seconds(partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL))


def photo_commands(samples: list[Sample], times: int, work: Path) -> Timings:
    samples, size = evenly(samples, PHOTOS * times), f"{PHOTOS} photos"
    photos = [sample.path for sample in samples]
    write_coco(coco := work / "coco.json", samples, "")
    yield f"`classify`, {size}", idrl("classify", *photos)
    yield f"`predict --out`, {size}", idrl("predict", *photos, "--out", work / "job")
    yield f"`report --overlays`, {size}", idrl("report", work / "job", "--overlays")
    page = "--report", work / "a.html"
    yield f"`eval --report`, {size}", idrl("eval", coco, "--label-map", LABELS, *page)
    (run := work / "run").mkdir()
    shutil.copy(weights_file(None, "classifier.safetensors"), run)
    data = "--calibrate", coco, "--tune", coco, "--out", work / "model"
    yield f"`export` of a classifier, {size}", idrl("export", "--classifier", run, *data)


def label(samples: list[Sample], times: int, work: Path) -> Timings:
    boxed = [
        Sample(s.path, s.size, tuple(Instance(i.label, i.box) for i in s.instances), s.group)
        for s in evenly(samples, OUTLINED * times)
    ]
    write_coco(boxes := work / "boxes.json", boxed, "")
    yield f"`label`, {OUTLINED} photos", idrl("label", boxes, "--out", work / "masks.json")


def count(coco: Path, times: int, work: Path) -> Timings:
    rng = np.random.default_rng(0)
    Scene(cut_outs(coco, PIECES * times, rng), STYLES[2], rng).film(video := work / "belt.mp4")
    yield f"`count`, {PIECES} pieces", idrl("count", video, "--line", ",".join(map(str, LINE)))


def which(table: Path, times: int) -> Timings:
    items = evenly(read_table(table, ("item", "bin")), QUESTIONS * times)
    asked = [f"my old {row['item']}"[:200] for row in items]
    idrl("which", asked[0], "--scheme", table)  # which encodes the list, once
    yield f"`which`, {QUESTIONS} questions", idrl("which", *asked, "--scheme", table)


def protocols(samples: list[Sample], times: int) -> Timings:
    """The mean time of a request. The same photos are enlarged to `times` their pixels."""
    photos = [read_photo(sample.path) for sample in evenly(samples, POSTED)]
    sizes = [tuple(round(side * math.sqrt(times)) for side in photo.size) for photo in photos]
    files = [to_jpeg(p.render(p.box, size), 85) for p, size in zip(photos, sizes, strict=True)]

    def kserve(text: str) -> dict:
        return {"inputs": [{"name": "image", "shape": [1], "datatype": "BYTES", "data": [text]}]}

    def roboflow(text: str) -> dict:
        return {"image": {"type": "base64", "value": text}}

    routes = {
        "`/v1/detect`": ("/v1/detect", None),
        "Polygons": ("/v1/detect?mask=polygons", None),
        "An overlay": ("/v1/detect?format=overlay", None),
        "`/v1/classify`": ("/v1/classify", None),
        "KServe": ("/v2/models/idrl/infer", kserve),
        "Roboflow": ("/infer/instance_segmentation", roboflow),
    }
    with served() as server:

        def post(route: str, wrap: Callable[[str], dict] | None, file: bytes) -> None:
            body = json.dumps(wrap(base64.b64encode(file).decode())).encode() if wrap else file
            status, answer = server.call(route, body, "application/json" if wrap else "image/jpeg")
            assert status == 200, answer

        for file in files:  # which compiles each shape
            post("/v1/detect", None, file)
        for name, route in routes.items():
            laps = [seconds(partial(post, *route, file)) for file in files]
            yield f"{name}, a 640 px photo", statistics.mean(laps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("coco", type=Path, help="TACO's photos, a hundred or more")
    parser.add_argument("items", type=Path, help="a city's table of item,bin")
    options = parser.parse_args()
    samples = Reader().read([options.coco])

    def timings(times: int) -> Timings:
        with TemporaryDirectory() as folder:
            yield from photo_commands(samples, times, Path(folder))
            yield from label(samples, times, Path(folder))
            yield from count(options.coco, times, Path(folder))
        yield from which(options.items, times)
        yield from protocols(samples, times)

    idrl("predict", *(sample.path for sample in samples[:2]))  # which fills the graph cache
    print(f"`idrl --help`: {statistics.median(idrl('--help') for _ in range(5)):.2f} s\n")
    print("| Usual input | Seconds | At ten times | Ratio |\n|---|---|---|---|")
    for (name, usual), (_, large) in zip(timings(1), timings(10), strict=True):
        print(f"| {name} | {usual:.2f} | {large:.2f} | {large / usual:.1f} |", flush=True)


if __name__ == "__main__":
    main()
