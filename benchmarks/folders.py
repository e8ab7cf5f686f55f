"""Measures the folder job: beside inference alone, as it grows, and on generated records.

    python benchmarks/folders.py throughput data/taco/images --count 60
    python benchmarks/folders.py growth --counts 1000 10000
    python benchmarks/folders.py records data/taco/images/0478.jpg --count 200000

Run it on an idle machine.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from idrl import Pipeline
from idrl.core.options import Options
from idrl.inference.cores import usable_cores
from idrl.inference.lookahead import spread
from idrl.io.folders import find_photos
from idrl.io.job_folder import JobFolder
from idrl.io.photos import read_photo
from idrl.jobs.analysis import Analysis
from idrl.jobs.folder import run_folder

ROUNDS = 2


def throughput(options: argparse.Namespace, work: Path) -> None:
    """Inference alone has the photos decoded in memory, a thread for each core, and no output."""
    photos = find_photos([options.photos])
    photos = [photos[n * len(photos) // options.count] for n in range(options.count)]
    decoded = [read_photo(Image.open(path).convert("RGB")) for path in photos]
    pipeline = spread(Pipeline.load())

    def alone(_: int) -> None:
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(pipeline.predict, decoded))

    def job(number: int) -> None:
        run_folder(list(map(str, photos)), work / str(number), Analysis(pipeline, Options()))

    alone(0)
    seconds = {alone: 0.0, job: 0.0}
    for number, contender in enumerate([alone, job, job, alone] * ROUNDS):
        began = time.perf_counter()
        contender(number)
        seconds[contender] += time.perf_counter() - began
    for contender, total in seconds.items():
        print(f"{contender.__name__}: {2 * ROUNDS * len(photos) / total:.2f} photos/s")
    print(f"job ÷ alone: {seconds[alone] / seconds[job]:.1%}")


def growth(options: argparse.Namespace, work: Path) -> None:
    """On photos of 32×24 pixels, where the job's own costs show most."""
    rng = np.random.default_rng(0)
    for count in options.counts:
        photos, out = work / f"in{count}", work / f"out{count}"
        for number in range(count):
            (folder := photos / str(number // 500)).mkdir(parents=True, exist_ok=True)
            ground = rng.normal(110, 6, (24, 32, 3)).astype(np.uint8)
            Image.fromarray(ground).save(folder / f"{number}.jpg")
        command(f"{count} photos", "predict", photos, "--out", out)
        command(f"{count} photos, resumed", "predict", photos, "--out", out)


def records(options: argparse.Namespace, work: Path) -> None:
    """One real result, repeated with other times and places, for files that are never read."""
    photos, job = work / "in", JobFolder(work / "out")
    photos.mkdir()
    (photos / "first.jpg").write_bytes(options.photo.read_bytes())
    command("one photo", "predict", photos, "--out", job.path)
    [first], rng = job.lines(), np.random.default_rng(0)

    def generated(number: int) -> dict[str, object]:
        (path := photos / str(number // 1000) / f"{number}.jpg").parent.mkdir(exist_ok=True)
        path.touch()
        latitude, longitude = rng.normal((52.2, 21), 0.03)
        return first | {
            "source": path.relative_to(photos).as_posix(),
            "time": str(np.datetime64("2026-01-01T00:00:00") + np.timedelta64(number, "m")),
            "place": {"latitude": latitude, "longitude": longitude},
            "file": first["file"] | {"size": 0, "modified_ns": path.stat().st_mtime_ns},
        }

    job.rewrite(generated(number) if number else first for number in range(options.count))
    job.write_facts(replace(job.read_facts(), photos=options.count))
    command(f"{options.count} records, resumed", "predict", photos, "--out", job.path)
    command(f"{options.count} records, reported", "report", job.path)


def command(name: str, *arguments: object) -> None:
    """Peak memory is the command's own VmHWM: `ru_maxrss` would start from this process's."""
    script = (
        "import sys; from idrl.cli.main import main; status = main(); "
        "print(open('/proc/self/status').read()); sys.exit(status)"
    )
    before = os.times()
    output = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    _, _, user, system, seconds = np.subtract(os.times(), before)
    peak = int(re.search(r"VmHWM:\s*(\d+)", output)[1]) / 1024
    print(f"{name}: {seconds:.1f} s, {user + system:.1f} s of CPU, {peak:.0f} MiB", flush=True)
    print(output.splitlines()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    modes = parser.add_subparsers(required=True)
    add = {}
    for mode in throughput, growth, records:
        (own := modes.add_parser(mode.__name__, help=mode.__doc__)).set_defaults(run=mode)
        add[mode] = own.add_argument
    add[throughput]("photos", type=Path)
    add[throughput]("--count", type=int, default=60)
    add[growth]("--counts", type=int, nargs="+", default=[1000, 10_000])
    add[records]("photo", type=Path, help="one with some litter")
    add[records]("--count", type=int, default=200_000)
    options = parser.parse_args()
    with TemporaryDirectory() as work:
        options.run(options, Path(work))


if __name__ == "__main__":
    main()
