"""Fine-tunes both looks on varied crops, while the closer look teaches the glance."""

import math
import time
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

from idrl.models.device import best_device
from idrl.models.dqln import Dqln
from idrl.models.encoders import CloserEncoder, GlanceEncoder
from idrl.models.q_network import STATE, Logits
from idrl.training.checkpoints import CHECKPOINT_SECONDS, Checkpoint
from idrl.training.crop_features import UNKNOWN, targets
from idrl.training.loading import batches_from
from idrl.training.settings import ClassifierSettings
from idrl.training.views import Views

_HEAD_RATE = 5e-4
_HEAD_DROPOUT = 0.2
_SMOOTHING = 0.05
_SOFTNESS = 2


def fine_tune(model: Dqln, views: Views, settings: ClassifierSettings, state: Path) -> None:
    """Trains in place. `state` is the file that it resumes from."""
    steps, device = (
        math.ceil(settings.epochs * views.epoch / settings.tuning_batch_size),
        best_device(),
    )
    model.encoders.closer.freeze(settings.frozen_blocks)
    model.q_network.set_dropout(_HEAD_DROPOUT)
    if steps:  # the teacher learns alone, and what it took from the glance would go stale
        model.q_network.second.naming[:, STATE:] = 0
    bridge = nn.Linear(GlanceEncoder.width, CloserEncoder.width)
    modules = nn.ModuleDict({"model": model, "bridge": bridge}).to(device).train()
    peaks = {
        model.encoders.glance: settings.glance_learning_rate,
        model.encoders.closer: settings.closer_learning_rate,
        model.q_network: _HEAD_RATE,
        bridge: _HEAD_RATE,
    }
    groups = [{"params": [p for p in part.parameters() if p.requires_grad]} for part in peaks]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    checkpoint = Checkpoint(state, modules, [optimizer])
    first = checkpoint.restore().get("step", 0)
    labels, kinds = (target.to(device) for target in targets(model, views.examples))

    batches, saved = batches_from(views, first, device), time.monotonic()
    for step in tqdm(range(first, steps), "fine-tuning", steps, initial=first, disable=None):
        crops, numbers = (tensor.to(device, non_blocking=True) for tensor in next(batches))
        torch.manual_seed(settings.seed * 2**32 + step)
        loss = _loss(model, bridge, crops, labels[numbers], kinds[numbers])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(modules.parameters(), 5, foreach=True)
        pace = min((step + 1) / steps * 12, 1) * (1 + math.cos(math.pi * step / steps)) / 2
        for group, peak in zip(optimizer.param_groups, peaks.values(), strict=True):
            group["lr"] = peak * pace
        optimizer.step()
        if step + 1 == steps or time.monotonic() - saved > CHECKPOINT_SECONDS:
            checkpoint.save({"step": step + 1})
            saved = time.monotonic()
    model.eval().q_network.cpu().zero_grad()


def _loss(model: Dqln, bridge: nn.Module, crops: Tensor, labels: Tensor, kinds: Tensor) -> Tensor:
    glance, closer = model.encoders(crops)
    pupil = model.q_network.first.raw(glance)
    teacher = model.q_network.second.raw(closer, [torch.zeros_like(pupil.state)])
    waste = labels < len(model.labels)
    imitation = (
        _imitation(pupil.labels, teacher.labels).mul(waste).mean()
        + _imitation(pupil.kinds, teacher.kinds).mul(waste).mean() / 2
        + F.binary_cross_entropy_with_logits(pupil.waste, teacher.waste.detach().sigmoid())
    )
    # The teacher's features say far more about a crop than its label does.
    likeness = F.cosine_similarity(bridge(glance), (closer - closer.mean(0)).detach()).mean()
    taught = _mistakes(teacher, labels, waste, kinds) + _mistakes(pupil, labels, waste, kinds) / 2
    return taught + imitation / 2 + 4 * (1 - likeness)


def _mistakes(look: Logits, labels: Tensor, waste: Tensor, kinds: Tensor) -> Tensor:
    def entropy(logits: Tensor, truths: Tensor) -> Tensor:
        return F.cross_entropy(
            logits, truths, ignore_index=UNKNOWN, reduction="none", label_smoothing=_SMOOTHING
        ).mean()

    return (
        entropy(look.labels, labels.where(waste, UNKNOWN))
        + entropy(look.kinds, kinds) / 2
        + F.binary_cross_entropy_with_logits(look.waste[:, 0], waste.float())
    )


def _imitation(pupil: Tensor, teacher: Tensor) -> Tensor:
    """Distillation (Hinton et al. 2015), for each crop."""
    wanted = (teacher.detach() / _SOFTNESS).softmax(1)
    return _SOFTNESS**2 * F.cross_entropy(pupil / _SOFTNESS, wanted, reduction="none")
