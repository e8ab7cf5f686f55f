"""A training run of the detector: it resumes, and keeps the weights that validate best."""

import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import nn
from tqdm import tqdm

from idrl.core.errors import ErrorCode
from idrl.io.datasets.samples import Sample, write_split
from idrl.io.files import read_json, sha256, write_json
from idrl.io.runs import open_run
from idrl.models.mask_rcnn import MaskRCNN
from idrl.models.weights import halved, load_tensors, save_tensors
from idrl.training.checkpoints import CHECKPOINT_SECONDS, Checkpoint
from idrl.training.detector_learner import DetectorData, Learner
from idrl.training.imagenet import load_imagenet
from idrl.training.settings import DetectorSettings

log = logging.getLogger(__name__)

WEIGHTS = "detector.safetensors"


@dataclass
class _Progress:
    step: int = 0
    seconds: float = 0
    validations: list[dict[str, float | None]] = field(default_factory=list)

    def done(self, settings: DetectorSettings) -> float:
        share = self.seconds / 60 / settings.minutes if settings.minutes else None
        return min(self.step / settings.steps if share is None else share, 1)


def train_detector(
    data: DetectorData, start: Path | str, settings: DetectorSettings, out: Path
) -> dict[str, float | None]:
    """`start` is a weights file or a timm model's name. Returns the best validation figures."""
    identity = settings.model_dump() | {"data": data.fingerprints(), "start": start_name(start)}
    with open_run(out, "detector", identity):
        resumed, scored = (out / "checkpoint.safetensors").exists(), out / "validations.json"
        if not resumed and scored.exists() and (out / WEIGHTS).exists():
            earlier: list[dict[str, float | None]] = read_json(scored, ErrorCode.RUN_CONFLICT)
            if len(earlier) >= settings.validations:  # finished, and then tidied
                return max(earlier, key=_merit)
        write_split(out, vars(data))
        # A checkpoint holds every weight, which spares ImageNet's download and refit.
        blank = resumed and isinstance(start, str)
        model = MaskRCNN() if blank else starting_model(start, data.train, settings.seed)
        learner = Learner(model, data, settings)
        modules = nn.ModuleDict({"model": model, "average": learner.average})
        checkpoint = Checkpoint(out / "checkpoint.safetensors", modules, learner.optimizers.parts)
        progress = _Progress(**checkpoint.restore())

        shape = "{percentage:3.0f}%|{bar}| {remaining} left{postfix}"
        saved = time.monotonic()
        with tqdm(total=1, initial=progress.done(settings), bar_format=shape, disable=None) as bar:
            while (done := progress.done(settings)) < 1:
                began = time.monotonic()
                loss = learner.learn(progress.step, done)
                progress.step += 1
                progress.seconds += time.monotonic() - began
                if (done := progress.done(settings)) == 1:
                    learner.finish(progress.step)
                bar.set_postfix(step=progress.step, loss=f"{loss:.2f}", refresh=False)
                bar.update(done - bar.n)
                due = done * settings.validations >= len(progress.validations) + 1
                if due or done == 1:
                    _validate(learner, settings, progress, out)
                if due or done == 1 or time.monotonic() - saved > CHECKPOINT_SECONDS:
                    checkpoint.save(asdict(progress))
                    saved = time.monotonic()
        return max(progress.validations, key=_merit)


def load_detector(path: Path) -> MaskRCNN:
    return MaskRCNN.from_state(load_tensors(path)[0])


def start_name(start: Path | str) -> str:
    return sha256(start) if isinstance(start, Path) else start


def starting_model(start: Path | str, samples: Sequence[Sample], seed: int) -> MaskRCNN:
    if isinstance(start, Path):
        return load_detector(start)
    torch.manual_seed(seed)
    model = MaskRCNN()
    load_imagenet(model.proposer.backbone, start, samples)
    return model


def _validate(learner: Learner, settings: DetectorSettings, progress: _Progress, out: Path) -> None:
    figures = learner.validate() | {"step": progress.step}
    if all(_merit(figures) > _merit(earlier) for earlier in progress.validations):
        weights = halved(learner.average)
        save_tensors(out / WEIGHTS, weights, pixels=settings.pixels, validation=figures)
    progress.validations.append(figures)
    write_json(out / "validations.json", progress.validations)
    log.info("step %(step)d: validation mask AP %(ap).1f, AP50 %(ap50).1f", figures)


def _merit(figures: dict[str, float | None]) -> float:
    return figures["ap"] or 0
