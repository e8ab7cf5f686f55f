"""Times file to result beside stock Mask R-CNN and YOLO26-seg, photo by photo in one run.

    python benchmarks/speed.py data/taco/images --count 40

Run it on an idle machine. The peers' trained weights are not used: each is built from its
definition, and made to return as many full-size masks as idrl finds.
"""

import argparse
import re
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from peers import stock_mask_rcnn, yolo, yolo_graph

from idrl import Pipeline
from idrl.inference.cores import usable_cores
from idrl.inference.profiles import search
from idrl.io.folders import find_photos
from idrl.io.photos import read_photo

type Contender = Callable[[Path, int], int]
"""Takes a photo and the number of objects to return. Gives the number that it returned."""

OURS = "idrl"
SETTLE_SECONDS = 0.1
"""Lets the last contender's threads stop spinning."""


def our_contenders(model: Path | None) -> dict[str, Contender]:
    pipeline, portable = Pipeline.load(model), Pipeline.load(model, runtime="onnxruntime")
    facts = pipeline.manifest.detector

    def both_stages(pipeline: Pipeline, profile: str = "default") -> Contender:
        return lambda path, _: len(pipeline.predict(path, profile=profile).to_dict()["objects"])

    def detector_alone(path: Path, _: int) -> int:
        photo = read_photo(path)
        found = search(pipeline.detector, photo, "default", facts.pixels, facts.min_detection)
        return len([detection.mask.to_rle() for detection in found])

    pipeline.warm_up()
    portable.warm_up()
    return {
        OURS: both_stages(pipeline),
        "idrl, `fast`": both_stages(pipeline, "fast"),
        "idrl, detector alone": detector_alone,
        "idrl on ONNX Runtime": both_stages(portable),
    }


def race(
    contenders: dict[str, Contender], photos: list[Path]
) -> dict[str, list[tuple[float, int]]]:
    counts = [contenders[OURS](photo, 0) for photo in photos]
    for contender in contenders.values():
        for photo in photos[:3]:
            contender(photo, 1)
    laps = {name: [] for name in contenders}
    for photo, count in zip(photos, counts, strict=True):
        for name, contender in contenders.items():
            time.sleep(SETTLE_SECONDS)
            began = time.perf_counter()
            returned = contender(photo, count)
            laps[name].append((1000 * (time.perf_counter() - began), returned))
    return laps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=40, help="photos to take, evenly spaced")
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    photos = find_photos(options.photos)
    photos = [photos[n * len(photos) // options.count] for n in range(options.count)]

    with ExitStack() as workers:
        contenders = our_contenders(options.model) | {
            "YOLO26s-seg, ONNX": workers.enter_context(yolo("yolo26s-seg", photos[0])),
            "YOLO26s-seg, ONNX, network alone": yolo_graph("yolo26s-seg"),
            "YOLO26n-seg, ONNX": workers.enter_context(yolo("yolo26n-seg", photos[0])),
            "Mask R-CNN R50-FPN": stock_mask_rcnn(photos[0]),
        }
        laps = race(contenders, photos)

    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    print(f"{cpu}, {usable_cores()} cores, {len(photos)} photos\n")
    print("| | Mean ms | Median ms | Objects a photo | Mean ÷ idrl's |\n|---|---|---|---|---|")
    ours = statistics.mean(lap[0] for lap in laps[OURS])
    for name, each in laps.items():
        times, counts = zip(*each, strict=True)
        mean, median = statistics.mean(times), statistics.median(times)
        objects = statistics.mean(counts)
        print(f"| {name} | {mean:.0f} | {median:.0f} | {objects:.1f} | {mean / ours:.2f} |")


if __name__ == "__main__":
    main()
