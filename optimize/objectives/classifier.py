"""Scores the classifier's settings by its mean reward on validation crops."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

from idrl.inference.model_folder import weights_file
from idrl.io.files import sha256
from idrl.models.dqln import WEIGHTS
from idrl.training.classifier import (
    ClassifierData,
    checked_labels,
    fit_q_network,
    starting_model,
    starting_network,
)
from idrl.training.crop_features import CropFeatures, encode_samples, encode_views
from idrl.training.examples import cut_examples
from idrl.training.q_learning import play
from idrl.training.settings import ClassifierSettings
from idrl.training.views import Views

from ..trials import Score, Trial
from .stage import StageObjective, settle, subset

_CROPS = {"side", "margin", "views", "pasted_share", "shrunk_share"}
_REWARDS = "unsure_reward", "look_cost", "costs"
_FINE_TUNING = (
    "epochs",
    "tuning_batch_size",
    "glance_learning_rate",
    "closer_learning_rate",
    "frozen_blocks",
)


@dataclass(frozen=True)
class ClassifierObjective(StageObjective[ClassifierSettings]):
    table = "classifier"
    measure = "validation reward"
    not_searched = *StageObjective.not_searched, *_REWARDS, *_FINE_TUNING

    data: ClassifierData
    start_folder: Path | None = None

    def identity(self) -> Mapping[str, object]:
        labels, start = checked_labels(self.data, self.base), sha256(self._start())
        data = {"data": self.data.fingerprints(), "labels": list(labels), "start": start}
        return data | self.base.model_dump() | {"trial size": asdict(self.effort)}

    def start(self, worker: int, threads: int) -> Callable[[Trial], Score]:
        settle(worker, threads)
        counts = checked_labels(self.data, self.base)
        model = starting_model(self._start(), counts, self.data.kinds, self.base)
        sizes = self.effort.photos, self.effort.val_photos, self.effort.val_photos
        photos, *unseen = map(subset, vars(self.data).values(), sizes, strict=True)

        @lru_cache(4)
        def features(**crops: float) -> list[CropFeatures]:
            """The encoders are frozen, so trials that cut the same crops share their features."""
            cut = self.base.model_copy(update=crops)
            encoder = starting_model(self._start(), counts, self.data.kinds, cut)
            views = Views(cut_examples(photos, cut), cut)
            train = encode_views(encoder, views, cut.views, cut.seed)
            return [train, *(encode_samples(encoder, part) for part in unseen)]

        def run(trial: Trial) -> Score:
            settings = self.settings(trial.params, trial.seed)
            train, val, tune = features(**settings.model_dump(include=_CROPS))
            start = starting_network(model, counts, model.kinds, settings)
            network = fit_q_network(start, train, val, tune, settings)
            return Score(play(network, val, settings).reward)

        return run

    def _start(self) -> Path:
        return weights_file(self.start_folder, WEIGHTS)
