"""The detector while it learns: one step at a time, with a running average of its weights."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from idrl.core.errors import ErrorCode, IdrlError
from idrl.evaluation.mask_ap import LEAST_SCORE, MaskMatches, is_outlined
from idrl.inference.detector import Detector
from idrl.io.datasets.samples import Sample, fingerprint
from idrl.io.photos import read_photo
from idrl.models.device import best_device, fast_precision
from idrl.models.mask_rcnn import MaskRCNN
from idrl.models.torch_network import TorchNetwork
from idrl.training.batch import Batch
from idrl.training.detector_loss import detector_losses
from idrl.training.loading import batches_from
from idrl.training.optimizers import DetectorOptimizers
from idrl.training.scenes import Scenes
from idrl.training.settings import DetectorSettings

_AVERAGE_EVERY = 4


@dataclass(frozen=True)
class DetectorData:
    train: Sequence[Sample]
    val: Sequence[Sample]
    extra: Sequence[Sample] = ()
    """Shown less often and whole, and cut out for pasting: close-ups, or model-labelled photos."""

    def __post_init__(self) -> None:
        for sample in itertools.chain(self.train, self.val, self.extra):
            if not is_outlined(sample):
                raise IdrlError(
                    ErrorCode.BAD_DATA,
                    f"{sample.path} has an object with no outline, and the detector learns from "
                    "outlines; `idrl label` draws them from boxes",
                )
        for name, samples in ("training", self.train), ("validation", self.val):
            if all(instance.crowd for sample in samples for instance in sample.waste):
                raise IdrlError(ErrorCode.BAD_DATA, f"the {name} photos hold no outlined object")

    def fingerprints(self) -> list[str]:
        return [fingerprint(part) for part in vars(self).values()]


class Learner:
    def __init__(self, model: MaskRCNN, data: DetectorData, settings: DetectorSettings) -> None:
        self._data, self._settings, self._device = data, settings, best_device()
        self.model = model.to(self._device)
        model.proposer.backbone.freeze(settings.frozen_blocks, settings.dropout)
        self.average = copy.deepcopy(model).requires_grad_(False)
        self.optimizers = DetectorOptimizers(model, settings)
        self._batches: Iterator[Batch] | None = None

    def learn(self, step: int, done: float) -> float:
        """Takes the step numbered `step`, at the share `done` of the schedule. Returns the loss."""
        if self._batches is None:
            scenes = Scenes(self._data.train, self._data.extra, self._settings)
            self._batches = batches_from(scenes, step, self._device)
        torch.manual_seed(self._settings.seed * 2**32 + step)
        # At the end the heads learn with the statistics that they will be served with.
        self.model.train(done < 0.8 or step < 100)
        with fast_precision(self._device):
            losses = detector_losses(self.model, next(self._batches).to(self._device))
        loss = torch.stack(list(losses.values())).sum()
        self.optimizers.step(loss, learning_pace(step, done))
        if (step + 1) % _AVERAGE_EVERY == 0:
            self._follow(step + 1)
        return loss.item()

    def finish(self, steps: int) -> None:
        """Takes the last steps into the average."""
        if steps % _AVERAGE_EVERY:
            self._follow(steps)

    def validate(self) -> dict[str, float | None]:
        """The average's mask AP figures."""
        detector, pixels = as_detector(self.average), self._settings.pixels
        photos = (read_photo(sample.path) for sample in self._data.val)
        with fast_precision(self._device):
            found = [detector.find(photo, photo.box, pixels, LEAST_SCORE) for photo in photos]
        return MaskMatches(self._data.val, found).average_precision()

    @torch.no_grad()
    def _follow(self, steps: int) -> None:
        share = min(max(_AVERAGE_EVERY * 12 / (steps + 44), 0.006), 1)
        means, now = (
            [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
            for module in (self.average, self.model)
        )
        torch._foreach_lerp_(means, now, share)


def learning_pace(step: int, done: float) -> float:
    """The share of the peak learning rate: a short warm-up, a plateau, then a straight descent."""
    return min(max((step + 1) / 60, done * 8), 1, 0.02 + (1 - done) / 0.75)


def as_detector(model: MaskRCNN) -> Detector:
    return Detector(*map(TorchNetwork, (model.proposer, model.box_head, model.mask_head)))
