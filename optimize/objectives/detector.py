"""Scores the detector's settings by validation mask AP after a short training."""

import copy
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from idrl.inference.model_folder import weights_file
from idrl.inference.pipeline import Pipeline
from idrl.io.datasets.samples import Sample, require_photos
from idrl.io.photos import read_photo
from idrl.training.detector import WEIGHTS, start_name, starting_model
from idrl.training.detector_learner import DetectorData, Learner
from idrl.training.settings import DetectorSettings

from ..space import Params
from ..trials import Score, Screen, Trial
from .stage import StageObjective, settle, subset

_EARLY_SHARE = 0.4
_TIMED_PHOTOS = 7


@dataclass(frozen=True)
class DetectorObjective(StageObjective[DetectorSettings]):
    table = "detector"
    measure = "validation mask AP"

    data: DetectorData
    start_folder: Path | None = None
    imagenet: str | None = None

    def identity(self) -> Mapping[str, object]:
        data = {"data": self.data.fingerprints(), "start": start_name(self._start())}
        return data | self.base.model_dump() | {"trial size": asdict(self.effort)}

    def start(self, worker: int, threads: int) -> Callable[[Trial], Score]:
        settle(worker, threads)
        sizes = self.effort.photos, self.effort.val_photos, self.effort.photos
        parts = [*map(subset, vars(self.data).values(), sizes, strict=True)]
        require_photos(Path("the data"), (sample.path for part in parts for sample in part))
        data = DetectorData(*parts)
        model = starting_model(self._start(), data.train, self.base.seed)

        def run(trial: Trial) -> Score:
            settings = self.settings(trial.params, trial.seed)
            learner, early = Learner(copy.deepcopy(model), data, settings), None
            for step in range(settings.steps):
                if step and step == round(settings.steps * _EARLY_SHARE):
                    early = learner.validate()["ap"] or 0
                    if trial.bar is not None and early < trial.bar:
                        return Score(None, early)
                learner.learn(step, step / settings.steps)
            learner.finish(settings.steps)
            return Score(learner.validate()["ap"] or 0, early)

        return run

    def within(self, milliseconds: float) -> Screen:
        """Of the settings, only `pixels` changes the served network, so no training is needed."""
        latency = _served_latency(subset(self.data.val, _TIMED_PHOTOS))

        def screen(params: Params) -> str | None:
            taken = latency(self.settings(params, 0).pixels)
            return f"{taken:.0f} ms a photo is over the budget" if taken > milliseconds else None

        return screen

    def _start(self) -> Path | str:
        return self.imagenet or weights_file(self.start_folder, WEIGHTS)


def _served_latency(samples: Sequence[Sample]) -> Callable[[int], float]:
    """The shipped int8 detector's median milliseconds a photo on this machine, by `pixels`."""
    pipeline, photos = Pipeline.load(), [read_photo(sample.path) for sample in samples]
    least = pipeline.manifest.detector.min_detection

    @cache
    def latency(pixels: int) -> float:
        times = []
        for photo in photos * 2:  # the first round warms up each shape
            began = time.perf_counter()
            pipeline.detector.find(photo, photo.box, pixels, least)
            times.append(time.perf_counter() - began)
        return 1000 * statistics.median(times[len(photos) :])

    return latency
