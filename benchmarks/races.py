"""Each race lets idrl and its peers take turns on the same photos, and gives their mean costs."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import peers
from served import served

from idrl import Pipeline
from idrl.core.options import Options
from idrl.inference.lookahead import spread
from idrl.inference.model_folder import weights_file
from idrl.inference.profiles import search
from idrl.io.datasets.samples import Sample
from idrl.io.photos import read_photo
from idrl.jobs.analysis import Analysis
from idrl.jobs.folder import run_folder
from idrl.training.detector import WEIGHTS, load_detector
from idrl.training.detector_learner import DetectorData, Learner
from idrl.training.scenes import Scenes
from idrl.training.settings import DetectorSettings

type Counted = Mapping[Path, int]
"""Photos, each with the number of objects that idrl finds in it."""

type Costs = dict[str, float]

OURS, ONNX, OPENVINO = "idrl", "YOLO26s, ONNX", "YOLO26s, OpenVINO int8"
STOCK = "Mask R-CNN R50-FPN"
CLIENTS = 8
PASSES = [()] * 3
SETTLE_SECONDS = 0.25
"""Lets the last contender's threads stop spinning."""

# A child of this large process would start with this process's peak.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def take_turns(contenders: Mapping[str, Callable], rounds: Iterable[tuple]) -> Costs:
    """Mean milliseconds a round. The first round is also run beforehand, untimed."""
    rounds, laps = list(rounds), {name: [] for name in contenders}
    for arguments in rounds[0], *rounds:
        for name, contender in contenders.items():
            time.sleep(SETTLE_SECONDS)
            began = time.perf_counter()
            contender(*arguments)
            laps[name].append(1000 * (time.perf_counter() - began))
    return {name: statistics.mean(each[1:]) for name, each in laps.items()}


def our_predictors(pipeline: Pipeline) -> dict[str, peers.Predictor]:
    portable, facts = Pipeline.load(runtime="onnxruntime"), pipeline.manifest.detector

    def both_stages(pipeline: Pipeline, profile: str = "default") -> peers.Predictor:
        return lambda path, _: pipeline.predict(path, profile=profile).to_dict()

    def detector_alone(path: Path, _: int) -> list:
        photo = read_photo(path)
        found = search(pipeline.detector, photo, "default", facts.pixels, facts.min_detection)
        return [detection.mask.to_rle() for detection in found]

    pipeline.warm_up()
    portable.warm_up()
    return {
        OURS: both_stages(pipeline),
        "idrl, `fast`": both_stages(pipeline, "fast"),
        "idrl, detector alone": detector_alone,
        "idrl on ONNX Runtime": both_stages(portable),
    }


def folder(pipeline: Pipeline, peer: peers.Predictor, photos: Counted) -> Costs:
    """Milliseconds a photo, in processes that are already running."""
    analysis = Analysis(spread(pipeline), Options())

    def ours() -> None:
        with TemporaryDirectory() as out:
            run_folder(list(map(str, photos)), Path(out), analysis)

    costs = take_turns({OURS: ours, ONNX: lambda: [peer(*each) for each in photos.items()]}, PASSES)
    return {name: cost / len(photos) for name, cost in costs.items()}


def http(photos: Counted) -> Costs:
    """Milliseconds a photo, while eight clients post them."""

    def post_all(server, route: str) -> None:
        def post(path: Path) -> None:
            status, _ = server.call(route.format(photos[path]), path.read_bytes(), "image/jpeg")
            assert status == 200, status

        with ThreadPoolExecutor(CLIENTS) as clients:
            list(clients.map(post, photos))

    with served() as ours, peers.yolo_server(ONNX) as theirs:
        posts = {
            OURS: partial(post_all, ours, "/v1/detect"),
            ONNX: partial(post_all, theirs, "/v1/detect?objects={}"),
        }
        return {name: cost / len(photos) for name, cost in take_turns(posts, PASSES).items()}


def first_result(photos: Counted) -> Costs:
    """Milliseconds from a new process to its line for one photo."""

    def wait_for(name: str, path: Path, objects: int) -> None:
        command, request, place = _process(name, {path: objects})
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **place)
        with process:
            process.stdin.write(request)
            process.stdin.flush()
            assert process.stdout.readline()
            process.kill()

    return take_turns({name: partial(wait_for, name) for name in (OURS, ONNX)}, photos.items())


def peak_memory(photos: Counted) -> Costs:
    """Mebibytes, of a new process that works through the photos."""
    peaks = {}
    for name in OURS, ONNX, OPENVINO:
        command, request, place = _process(name, photos)
        measured = [sys.executable, "-c", PEAK, *command]
        peaks[name] = int(subprocess.check_output(measured, input=request, **place)) / 1024
    return peaks


def training(samples: Sequence[Sample], steps: int = 2) -> Costs:
    """Milliseconds a scene. Both learn from the same ones; idrl's time includes making them."""
    settings = DetectorSettings()
    data = DetectorData(samples, samples)
    learner = Learner(load_detector(weights_file(None, WEIGHTS)), data, settings)
    scenes, stock = (
        Scenes(samples, (), settings),
        peers.stock_learner(samples[0].path, settings.crop),
    )
    contenders = {
        OURS: lambda step, _: learner.learn(step, 0.5),
        STOCK: lambda _, batch: stock(batch),
    }
    costs = take_turns(contenders, [(step, scenes[step]) for step in range(steps)])
    return {name: cost / settings.batch_size for name, cost in costs.items()}


def _process(name: str, photos: Counted) -> tuple[list, str, dict]:
    """The command that predicts the photos, its input, and where it runs."""
    if name == OURS:
        # pip compiles what it installs, as it did the peer. A checkout's first run must do that.
        place = {"text": True, "env": os.environ | {"PYTHONDONTWRITEBYTECODE": ""}}
        return [sys.executable, "-m", "idrl", "predict", *photos], "", place
    requests = "".join(peers.yolo_request(*each) for each in photos.items())
    return peers.yolo_command("lines", peers.YOLOS[name]), requests, peers.yolo_place()
