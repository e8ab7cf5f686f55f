"""Prints idrl's speed and memory as ratios to its peers', through each interface, from one run.

    python benchmarks/speed.py data/taco/test.json LARGE_PHOTOS

Run it on an idle machine. The peers' trained weights are not used: each is built from its
definition, and made to draw as many full-size masks as idrl finds.
"""

import argparse
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import peers
import races
from PIL import Image
from races import ONNX, OPENVINO, OURS, STOCK, Costs

from idrl import Pipeline
from idrl.inference.cores import usable_cores
from idrl.io.datasets.formats import Reader
from idrl.io.datasets.samples import evenly
from idrl.io.folders import find_photos

RACES = {
    "small": "640 px photo, ms",
    "large": "Large photo, ms",
    "folder": "Folder of mixed sizes, ms a photo",
    "http": "HTTP with 8 clients, ms a photo",
    "start": "New process to first result, ms",
    "memory": "Peak memory on one large photo, MiB",
    "memories": "Peak memory on a folder of them, MiB",
    "training": "Detector training, ms a scene",
}
RATIOS = [
    ("small", OURS, [STOCK]),
    ("small", OURS, [ONNX]),
    ("small", OURS, [OPENVINO]),
    ("small", "idrl, detector alone", [ONNX]),
    ("small", "idrl, `fast`", [ONNX, OPENVINO]),
    ("large", OURS, [ONNX]),
    ("large", OURS, [ONNX, OPENVINO]),
    ("folder", OURS, [ONNX]),
    ("http", OURS, [ONNX]),
    ("start", OURS, [ONNX]),
    ("memory", OURS, [ONNX, OPENVINO]),
    ("memories", OURS, [ONNX, OPENVINO]),
    ("training", OURS, [STOCK]),
]
"""A race, our contender, and the peers whose best it is set against."""


def reduced(photos: Sequence[Path], folder: Path) -> list[Path]:
    """Copies at a half and a quarter of each side."""
    for number, photo in enumerate(photos):
        for factor in 2, 4:
            Image.open(photo).reduce(factor).save(folder / f"{number}-{factor}.jpg", quality=90)
    return find_photos([folder])


def report(costs: Mapping[str, Costs]) -> None:
    print("| Race | Ours | Peer | Theirs ÷ ours |\n|---|---|---|---|")
    for race, ours, rivals in RATIOS:
        if race in costs:
            best = min(rivals, key=costs[race].get)
            print(
                f"| {RACES[race]} | {ours} | {best} | {costs[race][best] / costs[race][ours]:.2f} |"
            )
    for race, each in costs.items():
        print(
            f"\n{RACES[race]}", *(f"{cost:9.0f}  {name}" for name, cost in each.items()), sep="\n"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="outlined photos of 640 px")
    parser.add_argument("large", type=Path, help="a folder of 16-megapixel photos")
    parser.add_argument("--count", type=int, default=24, help="640 px photos to take")
    parser.add_argument("--races", nargs="+", choices=RACES, default=RACES)
    options = parser.parse_args()
    samples = Reader().read([options.data])
    samples = evenly(sorted(samples, key=lambda sample: len(sample.instances)), options.count)
    pipeline = Pipeline.load()

    def counted(photos: Sequence[Path]) -> races.Counted:
        return {photo.resolve(): len(pipeline.predict(photo).objects) for photo in photos}

    small, large = counted([s.path for s in samples]), counted(find_photos([options.large]))
    peers.install_yolos([*small])
    with ExitStack() as stack:
        mixed = (
            small
            | large
            | counted(reduced([*large], Path(stack.enter_context(TemporaryDirectory()))))
        )
        yolos = {name: stack.enter_context(peers.yolo_predictor(name)) for name in peers.YOLOS}
        everyone = races.our_predictors(pipeline) | yolos
        stock = {STOCK: peers.stock_predictor(samples[0].path)}
        runs = {
            "small": lambda: races.take_turns(everyone | stock, small.items()),
            "large": lambda: races.take_turns(everyone, [*large.items()] * 2),
            "folder": lambda: races.folder(pipeline, yolos[ONNX], mixed),
            "http": lambda: races.http(mixed),
            "start": lambda: races.first_result(dict(evenly([*small.items()], 4))),
            "memory": lambda: races.peak_memory(dict([max(large.items(), key=itemgetter(1))])),
            "memories": lambda: races.peak_memory(large),
            "training": lambda: races.training(samples),
        }
        costs = {race: runs[race]() for race in options.races}

    processor = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", processor)[1]
    vectors = "AVX-512 VNNI" if "avx512_vnni" in processor else "no AVX-512 VNNI"
    counts = sorted(small.values())
    print(f"{name}, {vectors}, {usable_cores()} cores.")
    print(f"{len(counts)} photos of {counts[0]} to {counts[-1]} objects, {sum(counts)} in all.\n")
    report(costs)


if __name__ == "__main__":
    main()
