"""Runs `idrl count` on four belts of cut-outs, and matches its events to the pieces one to one.

    python benchmarks/belts.py data/taco/test.json --pieces 240

Further arguments go to `idrl count`. Run it on an idle machine: each command is timed whole.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from belt_scenes import FPS, LINE, STYLES, Scene, cut_outs
from scipy.optimize import linear_sum_assignment


def scenes(coco: Path, count: int) -> list[Scene]:
    rng = np.random.default_rng(0)
    pieces = cut_outs(coco, count, rng)
    return [Scene(pieces[n :: len(STYLES)], style, rng) for n, style in enumerate(STYLES)]


def matched(scene: Scene, events: list[dict]) -> np.ndarray:
    """The pieces with an event of their own, whose position is in their box at its time."""
    inside = np.zeros((len(events), len(scene.boxes)), bool)
    for row, event in zip(inside, events, strict=True):
        boxes, point = scene.boxes_at(event["time"]), event["position"]
        row[:] = ((boxes[:, :2] <= point) & (point <= boxes[:, 2:])).all(1)
    rows, columns = linear_sum_assignment(inside, maximize=True)
    return columns[inside[rows, columns]]


def measure(scene: Scene, video: Path, arguments: list[str]) -> list[float]:
    scene.film(video)
    command = [sys.executable, "-m", "idrl", "count", video, "--line", ",".join(map(str, LINE))]
    began = time.perf_counter()
    output = subprocess.check_output([*command, *arguments])
    seconds = time.perf_counter() - began
    events = [line for line in map(json.loads, output.splitlines()) if "label" in line]
    hits = len(matched(scene, events))
    return [len(scene.boxes), len(events), hits, len(scene.shifts) / FPS, seconds]


def print_row(name: str, pieces: float, events: float, hits: float, length: float, took: float):
    print(
        f"| {name} | {pieces:.0f} | {100 * hits / max(events, 1):.1f} | {100 * hits / pieces:.1f} "
        f"| {length:.0f} | {took:.1f} | {length / took:.2f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("coco", type=Path, help="outlined photos to cut the pieces from")
    parser.add_argument("--pieces", type=int, default=240)
    options, arguments = parser.parse_known_args()
    print("| Belt | Pieces | Precision | Recall | Video, s | Command, s | × real time |")
    print("|---" * 7 + "|")
    rows = []
    with TemporaryDirectory() as folder:
        for scene in scenes(options.coco, options.pieces):
            rows.append(measure(scene, Path(folder, "belt.mp4"), arguments))
            print_row(scene.style.name, *rows[-1])
    print_row("All", *np.sum(rows, 0))


if __name__ == "__main__":
    main()
