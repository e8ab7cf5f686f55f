"""Trains the DQLN, and keeps the weights that validate best."""

import copy
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from tqdm import tqdm

from idrl.core.decision import Rewards
from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.datasets.samples import Sample, fingerprint
from idrl.io.runs import open_run
from idrl.models.q_network import QNetwork
from idrl.models.weights import halved, load_tensors, save_tensors
from idrl.training.crop_features import CropFeatures, encode_crops
from idrl.training.q_learning import Outcome, learn, learn_doubt, play
from idrl.training.settings import ClassifierSettings

log = logging.getLogger(__name__)

WEIGHTS = "classifier.safetensors"


@dataclass(frozen=True)
class ClassifierData:
    train: Sequence[Sample]
    val: Sequence[Sample]
    tune: Sequence[Sample]
    """Where doubt and calibration are fitted."""

    def fingerprints(self) -> list[str]:
        return [fingerprint(part) for part in vars(self).values()]


@dataclass(frozen=True)
class TrainedClassifier:
    network: QNetwork
    labels: list[str]
    side: int
    margin: float


def train_classifier(data: ClassifierData, settings: ClassifierSettings, out: Path) -> Outcome:
    """Returns the validation figures. Encoding takes most of the time, and is kept for a rerun."""
    labels = checked_labels(data)
    identity = settings.model_dump() | {"data": data.fingerprints()}
    with open_run(out, "classifier", identity):
        train, val, tune = (
            _features(out / f"{name}-features.safetensors", samples, labels, settings, views)
            for (name, samples), views in zip(
                vars(data).items(), (settings.views, 1, 1), strict=True
            )
        )
        network = fit_q_network(train, val, tune, len(labels), settings)
        outcome = play(network, val, settings)
        facts = {"labels": labels, "side": settings.side, "margin": settings.margin}
        save_tensors(out / WEIGHTS, halved(network), **facts, validation=asdict(outcome))
        return outcome


def fit_q_network(
    train: CropFeatures,
    val: CropFeatures,
    tune: CropFeatures,
    labels: int,
    settings: ClassifierSettings,
) -> QNetwork:
    torch.manual_seed(settings.seed)
    network = QNetwork(labels, settings.rewards, settings.dropout)
    every = max(settings.steps // settings.validations, 1)
    best, best_reward = network, -torch.inf
    for step in tqdm(learn(network, train, settings), "Q-learning", settings.steps, disable=None):
        if step % every == 0 or step == settings.steps:
            candidate = copy.deepcopy(network)
            learn_doubt(candidate, tune, settings)
            outcome = play(candidate, val, settings)
            log.info(
                "step %d: validation reward %.3f, top-1 %.1f",
                step,
                outcome.reward,
                100 * outcome.top1,
            )
            if outcome.reward > best_reward:
                best, best_reward = candidate, outcome.reward
    return best


def load_classifier(path: Path) -> TrainedClassifier:
    tensors, facts = load_tensors(path)
    network = QNetwork(len(facts["labels"]), Rewards())
    network.load_state_dict(tensors)
    return TrainedClassifier(network.eval(), facts["labels"], facts["side"], facts["margin"])


def checked_labels(data: ClassifierData) -> list[str]:
    counts = {
        name: Counter(label for sample in samples for label, _ in sample.labelled)
        for name, samples in vars(data).items()
    }
    if len(counts["train"]) < 2:
        raise IdrlError(ErrorCode.BAD_DATA, "the training photos must show at least two labels")
    for name, count in counts.items():
        if not count:
            raise IdrlError(ErrorCode.BAD_DATA, f"the {name} photos hold no labelled object")
        if unknown := sorted(count.keys() - counts["train"].keys()):
            raise IdrlError(
                ErrorCode.BAD_DATA,
                f"only the {name} photos show {', '.join(unknown)}; add examples to train on",
            )
    if single := sorted(label for label, count in counts["train"].items() if count == 1):
        log.warning("only one training example of: %s", ", ".join(single))
    return sorted(counts["train"])


def _features(
    path: Path,
    samples: Sequence[Sample],
    labels: Sequence[str],
    settings: ClassifierSettings,
    views: int,
) -> CropFeatures:
    if not path.exists():
        save_tensors(path, vars(encode_crops(samples, labels, settings, views)))
    return CropFeatures(**load_tensors(path)[0])
