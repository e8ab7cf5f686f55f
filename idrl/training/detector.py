"""Trains the detector, and keeps the weights that validate best."""

import copy
import itertools
import logging
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader
from tqdm import tqdm

from idrl.core.errors import ErrorCode, IdrlError
from idrl.evaluation.mask_ap import LEAST_SCORE, MaskMatches
from idrl.inference.detector import Detector
from idrl.io.datasets.samples import Sample, fingerprint
from idrl.io.files import sha256, write_json
from idrl.io.photos import read_photo
from idrl.io.runs import open_run
from idrl.models.device import best_device, fast_precision
from idrl.models.mask_rcnn import MaskRCNN
from idrl.models.torch_network import TorchNetwork
from idrl.models.weights import halved, load_tensors, save_tensors
from idrl.training.checkpoints import Checkpoint
from idrl.training.detector_loss import detector_losses
from idrl.training.imagenet import load_imagenet
from idrl.training.optimizers import DetectorOptimizers
from idrl.training.scenes import Batch, Scenes
from idrl.training.settings import DetectorSettings

log = logging.getLogger(__name__)

WEIGHTS = "detector.safetensors"
_CHECKPOINT_SECONDS = 60
_AVERAGE_EVERY = 4


@dataclass(frozen=True)
class DetectorData:
    train: Sequence[Sample]
    val: Sequence[Sample]
    extra: Sequence[Sample] = ()
    """Shown less often and whole, and cut out for pasting: close-ups, or model-labelled photos."""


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
    _check(data)
    identity = settings.model_dump() | {
        "data": [fingerprint(part) for part in vars(data).values()],
        "start": sha256(start) if isinstance(start, Path) else start,
    }
    with open_run(out, "detector", identity):
        torch.manual_seed(settings.seed)
        device = best_device()
        resumed = (out / "checkpoint.safetensors").exists()
        model = (MaskRCNN() if resumed else _starting_model(start, data.train)).to(device)
        model.proposer.backbone.freeze(settings.frozen_blocks)
        average = copy.deepcopy(model).requires_grad_(False)
        optimizers = DetectorOptimizers(model, settings)
        modules = nn.ModuleDict({"model": model, "average": average})
        checkpoint = Checkpoint(out / "checkpoint.safetensors", modules, optimizers.parts)
        progress = _Progress(**checkpoint.restore())
        batches = iter(_batches(Scenes(data.train, data.extra, settings), progress.step, device))

        shape = "{percentage:3.0f}%|{bar}| {remaining} left{postfix}"
        saved = time.monotonic()
        with tqdm(total=1, initial=progress.done(settings), bar_format=shape, disable=None) as bar:
            while (done := progress.done(settings)) < 1:
                began = time.monotonic()
                torch.manual_seed(settings.seed * 2**32 + progress.step)
                # At the end the heads learn with the statistics that they will be served with.
                model.train(done < 0.8 or progress.step < 100)
                with fast_precision(device):
                    losses = detector_losses(model, next(batches).to(device))
                loss = torch.stack(list(losses.values())).sum()
                optimizers.step(loss, learning_pace(progress.step, done))
                progress.step += 1
                progress.seconds += time.monotonic() - began
                done = progress.done(settings)
                if progress.step % _AVERAGE_EVERY == 0 or done == 1:
                    _follow(average, model, max(_AVERAGE_EVERY * 12 / (progress.step + 44), 0.006))
                bar.set_postfix(step=progress.step, loss=f"{loss.item():.2f}", refresh=False)
                bar.update(done - bar.n)
                due = done * settings.validations >= len(progress.validations) + 1
                if due or done == 1:
                    _validate(average, data.val, settings, progress, out)
                if due or done == 1 or time.monotonic() - saved > _CHECKPOINT_SECONDS:
                    checkpoint.save(asdict(progress))
                    saved = time.monotonic()
        return max(progress.validations, key=_merit)


def learning_pace(step: int, done: float) -> float:
    """The share of the peak learning rate: a short warm-up, a plateau, then a straight descent."""
    return min((step + 1) / 60, 1, 0.02 + (1 - done) / 0.75)


def load_detector(path: Path) -> MaskRCNN:
    model = MaskRCNN()
    model.load_state_dict(load_tensors(path)[0])
    return model


def as_detector(model: MaskRCNN) -> Detector:
    return Detector(*map(TorchNetwork, (model.proposer, model.box_head, model.mask_head)))


def _check(data: DetectorData) -> None:
    for sample in itertools.chain(data.train, data.val, data.extra):
        if any(instance.mask is None for instance in sample.instances):
            raise IdrlError(
                ErrorCode.BAD_DATA,
                f"{sample.path} has an object with no outline, and the detector learns from "
                "outlines; `idrl label` draws them from boxes",
            )
    for name, samples in ("training", data.train), ("validation", data.val):
        if all(instance.crowd for sample in samples for instance in sample.instances):
            raise IdrlError(ErrorCode.BAD_DATA, f"the {name} photos hold no outlined object")


def _starting_model(start: Path | str, samples: Sequence[Sample]) -> MaskRCNN:
    if isinstance(start, Path):
        return load_detector(start)
    model = MaskRCNN()
    load_imagenet(model.proposer.backbone, start, samples)
    return model


def _batches(scenes: Scenes, first: int, device: torch.device) -> Iterable[Batch]:
    """On a CPU, training takes every core and the batches are made in line."""
    workers = min(torch.get_num_threads(), 8) if device.type == "cuda" else 0
    return DataLoader(scenes, batch_size=None, sampler=itertools.count(first), num_workers=workers)


@torch.no_grad()
def _follow(average: nn.Module, model: nn.Module, share: float) -> None:
    for mean, now in zip(average.state_dict().values(), model.state_dict().values(), strict=True):
        if mean.is_floating_point():
            mean.lerp_(now, min(share, 1))


def _validate(
    model: MaskRCNN,
    val: Sequence[Sample],
    settings: DetectorSettings,
    progress: _Progress,
    out: Path,
) -> None:
    detector = as_detector(model)
    photos = (read_photo(sample.path) for sample in val)
    with fast_precision(next(model.parameters()).device):
        found = [detector.find(photo, photo.box, settings.pixels, LEAST_SCORE) for photo in photos]
    figures = MaskMatches(val, found).average_precision() | {"step": progress.step}
    if all(_merit(figures) > _merit(earlier) for earlier in progress.validations):
        save_tensors(out / WEIGHTS, halved(model), pixels=settings.pixels, validation=figures)
    progress.validations.append(figures)
    write_json(out / "validations.json", progress.validations)
    log.info("step %(step)d: validation mask AP %(ap).1f, AP50 %(ap50).1f", figures)


def _merit(figures: dict[str, float | None]) -> float:
    return figures["ap"] or 0
