"""Goes on Q-learning with people's accepted corrections as rewards, among the old experience."""

import copy
import hashlib
import logging
import math
import random
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch
from torch import Tensor

from idrl.core.decision import NOT_WASTE
from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.datasets.samples import write_split
from idrl.io.feedback import Correction
from idrl.io.files import sha256
from idrl.io.runs import open_run
from idrl.models.dqln import WEIGHTS, Dqln
from idrl.models.q_network import QNetwork
from idrl.training.classifier import ClassifierData, checked_labels, kept, mined, starting_model
from idrl.training.crop_features import CropFeatures, encode_samples, encode_views, joined
from idrl.training.examples import Example, cut_examples
from idrl.training.mining import Finder
from idrl.training.q_learning import Outcome, learn, learn_doubt, play
from idrl.training.settings import ClassifierSettings
from idrl.training.views import Views

log = logging.getLogger(__name__)

_MOST_OLD = 2000
_VIEWS = 6
_HELD_EVERY = 6
_MOST_FORGOTTEN = 0.01


def train_on_corrections(
    corrections: Sequence[Correction],
    data: ClassifierData,
    start: Path,
    settings: ClassifierSettings,
    out: Path,
    find: Finder | None = None,
) -> Outcome:
    """The encoders stay as they are. Weights are written only if they validate no worse."""
    counts = checked_labels(data, settings)
    before = Dqln.load(start)
    _check(corrections, before.labels, list(counts))
    settings = settings.model_copy(update={"side": before.side, "margin": before.margin})
    digest = hashlib.sha256(repr(list(corrections)).encode()).hexdigest()[:16]
    given = {"data": data.fingerprints(), "start": sha256(start), "feedback": digest}
    detector = {"detector": find.fingerprint if find else None}
    with open_run(out, "corrections", settings.model_dump() | given | detector):
        write_split(out, vars(data))
        model = starting_model(start, counts, before.kinds, settings)
        if not settings.costs:  # else the model's own would be lost
            for head in model.q_network.first, model.q_network.second:
                head.rewards.copy_(before.q_network.first.rewards)

        def encoded(name: str, examples: Sequence[Example], views: int) -> CropFeatures:
            shown, path = Views(examples, settings), out / f"{name}.safetensors"
            return kept(path, lambda: encode_views(model, shown, views, settings.seed))

        photos = random.Random(settings.seed).sample(data.train, min(len(data.train), _MOST_OLD))
        data = mined(replace(data, train=photos), find, out)
        old = encoded("train", cut_examples(data.train, settings), 1)
        val = kept(out / "val.safetensors", lambda: encode_samples(model, data.val))
        tune = kept(out / "tune.safetensors", lambda: encode_samples(model, data.tune))
        held = [each for each in corrections if each.label][_HELD_EVERY - 1 :: _HELD_EVERY]
        withheld = set(held)  # a copy of one is not taught either
        taught = [each for each in corrections if each not in withheld]
        new = encoded("corrections", _examples(taught), _VIEWS)
        unseen = [encoded("held", _examples(held), 1)] if held else []

        table = model.q_network.first.rewards
        rewards = torch.cat([table[old.labels], _rewards(taught * _VIEWS, new.labels, table)])
        network = copy.deepcopy(model.q_network)
        torch.manual_seed(settings.seed)
        for _ in learn(network, joined([old, new]), settings, rewards=rewards):
            pass
        learn_doubt(network, joined([tune, *unseen]), settings)
        outcome = _no_worse(network, model.q_network, val, unseen, settings)
        model.q_network = network
        model.save(out / WEIGHTS, validation=asdict(outcome))
        return outcome


def _check(corrections: Sequence[Correction], labels: Sequence[str], shown: Sequence[str]) -> None:
    if not corrections:
        raise IdrlError(ErrorCode.BAD_DATA, "no correction has been accepted yet")
    named = {label for each in corrections for label in (each.said, each.label) if label}
    if list(labels) != shown or not named <= {*labels, NOT_WASTE}:
        raise IdrlError(
            ErrorCode.BAD_DATA,
            f"the data and the corrections must have the model's labels: {', '.join(labels)}",
        )


def _examples(corrections: Sequence[Correction]) -> list[Example]:
    """A bare "wrong" stands under the label that it denies."""
    return [Example(each.jpeg, each.box, None, each.label or each.said) for each in corrections]


def _rewards(corrections: Sequence[Correction], labels: Tensor, table: Tensor) -> Tensor:
    """A label gives the reward of every final action. A bare "wrong" gives that of one."""
    rewards, waste = table[labels], table[:-1]
    for row, correction, said in zip(rewards, corrections, labels.tolist(), strict=True):
        if not correction.label:
            row[:] = math.nan
            row[said] = waste[torch.arange(len(waste)) != said, said].mean()
    return rewards


def _no_worse(
    new: QNetwork,
    old: QNetwork,
    val: CropFeatures,
    unseen: Sequence[CropFeatures],
    settings: ClassifierSettings,
) -> Outcome:
    """By reward, with the corrections that were held back; and by top-1 without them."""
    after, before = (play(each, joined([val, *unseen]), settings) for each in (new, old))
    kept_top1, old_top1 = (play(each, val, settings).top1 for each in (new, old))
    change = (
        f"validation reward {before.reward:.3f} to {after.reward:.3f}, "
        f"top-1 on the old photos {100 * old_top1:.1f} to {100 * kept_top1:.1f}"
    )
    if after.reward < before.reward or kept_top1 < old_top1 - _MOST_FORGOTTEN:
        raise IdrlError(ErrorCode.BAD_DATA, f"the new model is worse, and is not kept: {change}")
    log.info("%s", change)
    return after
