"""Loads the server on loopback, and exits with 1 if it misses a floor. Linux only.

    python benchmarks/load.py throughput data/taco/images
    python benchmarks/load.py overload data/taco/images
    python benchmarks/load.py soak data/taco/images
    python benchmarks/load.py huge street.jpg

The clients share the server's cores. Run the first two on an idle machine.
"""

import argparse
import base64
import io
import json
import random
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from PIL import Image
from served import Server, served

from idrl import Pipeline
from idrl.io.folders import find_photos
from idrl.io.photos import read_photo

type Findings = Iterator[tuple[str, bool]]
"""Each figure in words, and whether it meets its floor."""

DETECT = "/v1/detect"
CLIENTS = 4


def timed[T](
    work: Callable[[bytes], T], photos: list[bytes], threads: int
) -> tuple[float, list[T]]:
    began = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        answers = list(pool.map(work, photos))
    return time.perf_counter() - began, answers


def throughput(server: Server, photos: list[bytes], scale: float) -> Findings:
    """Against the better of `Pipeline` on one thread and on two, in turns on the same photos."""
    pipeline = Pipeline.load()

    def direct(photo: bytes) -> bytes:
        return json.dumps(pipeline.predict(read_photo(photo)).to_dict()).encode()

    contenders = {
        "Pipeline, 1 thread": (direct, 1),
        "Pipeline, 2 threads": (direct, 2),
        f"HTTP, {CLIENTS} clients": (lambda photo: server.call(DETECT, photo)[1], CLIENTS),
    }
    photos, rounds = photos[: round(40 * scale)], 4
    laps, answers = {name: [] for name in contenders}, []
    for _ in range(1 + rounds):
        for name, (work, threads) in contenders.items():
            seconds, texts = timed(work, photos, threads)
            laps[name].append(seconds)
            answers.append([json.loads(text) for text in texts])
    rates = {name: rounds * len(photos) / sum(each[1:]) for name, each in laps.items()}
    print("; ".join(f"{name}: {rate:.2f} photos/s" for name, rate in rates.items()))
    *own, over_http = rates.values()
    yield f"HTTP reaches {over_http / max(own):.0%} of Pipeline", over_http >= 0.9 * max(own)
    equal = sum(each == answers[0] for each in answers)
    yield f"{equal} of {len(answers)} passes gave the serial answers", equal == len(answers)


def overload(server: Server, photos: list[bytes], scale: float) -> Findings:
    """Requests leave on a fixed schedule, and are timed from when they were due."""
    photos, seconds, post = photos[: round(60 * scale)], 60 * scale, partial(server.call, DETECT)

    def capacity() -> float:
        return len(photos) / timed(post, photos, CLIENTS)[0]

    def call(path: str, body: bytes | None, due: float) -> tuple[str, int, float, float]:
        status = server.call(path, body)[0]
        return path, status, time.perf_counter() - due, time.perf_counter() - began

    capacity()  # compiles each shape
    before, draw = capacity(), random.Random(0)
    count = round(10 * before * seconds)
    schedule = [(n * seconds / count, DETECT, draw.choice(photos)) for n in range(count)]
    schedule += [(n / 10, "/healthz", None) for n in range(round(seconds * 10))]
    with ThreadPoolExecutor(128) as pool:
        began, sent = time.perf_counter(), []
        for offset, path, body in sorted(schedule, key=lambda entry: entry[0]):
            time.sleep(max(began + offset - time.perf_counter(), 0))
            sent.append(pool.submit(call, path, body, began + offset))
    outcomes, after = [each.result() for each in sent], capacity()

    def waits(path: str, status: int) -> list[float]:
        return [1000 * wait for *route, wait, _ in outcomes if route == [path, status]]

    print(f"capacity {before:.2f} photos/s before and {after:.2f} after; {count} requests")
    done = sum(route == [DETECT, 200] and end <= seconds for *route, _, end in outcomes)
    share = done / seconds / statistics.mean([before, after])
    yield f"200s came at {share:.0%} of capacity", share >= 0.8
    for path, status, limit in (DETECT, 503, 100), ("/healthz", 200, 200):
        each = waits(path, status)
        figures = f"median {statistics.median(each):.0f} ms, slowest {max(each):.0f} ms"
        yield f"{len(each)} × {status} from {path}: {figures}", max(each) <= limit
    others = len(outcomes) - len(waits(DETECT, 200) + waits(DETECT, 503) + waits("/healthz", 200))
    yield f"{others} other answers", not others


def encoded(photo: bytes, size: tuple[int, int], kind: str = "JPEG", **options: object) -> bytes:
    buffer = io.BytesIO()
    Image.open(io.BytesIO(photo)).convert("RGB").resize(size).save(buffer, kind, **options)
    return buffer.getvalue()


def soak(server: Server, photos: list[bytes], scale: float) -> Findings:
    """The first tenth is the warm-up. Memory is the median over a tenth, read after each answer."""
    draw, kinds = random.Random(0), ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "HEIF", "AVIF"]
    small = [
        encoded(photo, (draw.randint(16, 80), draw.randint(16, 64)), kinds[number % len(kinds)])
        for number, photo in enumerate(photos[:96])
    ]
    large = [encoded(photos[0], (4000, 3000)), encoded(photos[1], (1500, 2000), "PNG")]

    def as_json(photo: bytes) -> bytes:
        return b'{"image": "%b"}' % base64.b64encode(photo)

    def corrupt(photo: bytes) -> bytes:
        damaged = bytearray(photo)
        for _ in range(4):
            damaged[draw.randrange(min(len(photo), 300))] = draw.randrange(256)
        return bytes(damaged)

    def resized(photo: bytes) -> bytes:
        return encoded(photo, (draw.randint(50, 900), draw.randint(50, 900)))

    post, pick = partial(partial, server.call), draw.choice
    mix = [
        (35, lambda: post(DETECT, pick(small))),
        (10, lambda: post(f"{DETECT}?mask=polygons", as_json(pick(small)), "application/json")),
        (5, lambda: post(f"{DETECT}?format=overlay", pick(small))),
        (8, lambda: post("/v1/classify", pick(small))),
        (6, lambda: post(DETECT, pick(photos))),
        (3, lambda: post(DETECT, resized(pick(photos)))),
        (1, lambda: post(DETECT, pick(large))),
        (12, lambda: post(DETECT, corrupt(pick(small)))),
        (4, lambda: post(DETECT, pick(photos)[: draw.randrange(3000)])),
        (4, lambda: post(DETECT, pick(photos), "application/json")),
        (4, lambda: post(f"{DETECT}?min_detection=NaN", pick(photos))),
        (5, lambda: partial(server.hang_up, pick(large), draw.randrange(100_000))),
        (3, lambda: partial(server.hang_up, photo := pick(photos), len(photo))),
    ]
    weights, makers = zip(*mix, strict=True)
    requests = [make() for make in draw.choices(makers, weights, k=round(5000 * scale))]

    def send(request: Callable[[], tuple[int, bytes] | None]) -> tuple[str, float]:
        answer = request()
        return str(answer[0]) if answer else "hung up", server.megabytes()

    with ThreadPoolExecutor(CLIENTS) as pool:
        statuses, memory = zip(*pool.map(send, requests), strict=True)
    counts, tenth = Counter(statuses), len(requests) // 10
    yield f"answers: {dict(sorted(counts.items()))}", not any(key[0] == "5" for key in counts)
    _, *levels = (statistics.median(memory[n * tenth : (n + 1) * tenth]) for n in range(10))
    print("MB in each tenth after the warm-up:", *map(round, levels))
    growth = max(levels) / levels[0] - 1
    yield f"memory grew {growth:.1%}", growth < 0.1


def huge(server: Server, photos: list[bytes], scale: float) -> Findings:
    """32 clients send 48 megapixels at once, and again after a 503 until each has its answer."""
    make = partial(encoded, photos[0], (round(8000 * scale), round(6000 * scale)))
    files = {
        "JPEG": make(quality=95),
        "progressive JPEG": make(quality=95, progressive=True, subsampling=0),
        "PNG": make("PNG", compress_level=3),
        "HEIC": make("HEIF", quality=70, enc_params={"preset": "ultrafast"}),
    }
    print("; ".join(f"{name} {len(file) / 1e6:.0f} MB" for name, file in files.items()))

    def insist(photo: bytes) -> list[int]:
        statuses = [server.call(DETECT, photo)[0]]
        while statuses[-1] == 503:
            time.sleep(1)
            statuses.append(server.call(DETECT, photo)[0])
        return statuses

    seconds, answers = timed(insist, [*files.values()] * 8, 32)
    counts = Counter(status for each in answers for status in each)
    yield f"answers in {seconds:.0f} s: {dict(counts)}", counts[200] == 32
    yield f"peak memory {server.megabytes('VmHWM'):.0f} MB", server.megabytes("VmHWM") < 2000


def main() -> int:
    trials = {trial.__name__: trial for trial in (throughput, overload, soak, huge)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trial", choices=trials)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--scale", type=float, default=1, help="below 1, a quick try of the script")
    options = parser.parse_args()
    paths = find_photos(options.photos)
    photos = [path.read_bytes() for path in random.Random(0).sample(paths, min(len(paths), 300))]
    with served() as server:
        findings = list(trials[options.trial](server, photos, options.scale))
    for text, met in findings:
        print("ok    " if met else "MISSED", text)
    return int(not all(met for _, met in findings))


if __name__ == "__main__":
    sys.exit(main())
