"""Scores the classifier's settings by its mean reward on validation crops."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache

from idrl.training.classifier import ClassifierData, checked_labels, fit_q_network
from idrl.training.crop_features import CropFeatures, encode_crops
from idrl.training.q_learning import play
from idrl.training.settings import ClassifierSettings

from ..trials import Score, Trial
from .stage import StageObjective, settle, subset


@dataclass(frozen=True)
class ClassifierObjective(StageObjective[ClassifierSettings]):
    table = "classifier"
    measure = "validation reward"
    not_searched = *StageObjective.not_searched, "unsure_reward", "look_cost"

    data: ClassifierData

    def identity(self) -> Mapping[str, object]:
        data = {"data": self.data.fingerprints(), "labels": checked_labels(self.data)}
        return data | self.base.model_dump() | {"trial size": asdict(self.effort)}

    def start(self, worker: int, threads: int) -> Callable[[Trial], Score]:
        settle(worker, threads)
        labels = checked_labels(self.data)
        sizes = self.effort.photos, self.effort.val_photos, self.effort.val_photos
        parts = [*map(subset, vars(self.data).values(), sizes, strict=True)]

        @lru_cache(4)
        def features(side: int, margin: float, views: int) -> list[CropFeatures]:
            """The encoders are frozen, so trials that cut the same crops share their features."""
            cut = self.base.model_copy(update={"side": side, "margin": margin})
            counts = views, 1, 1
            return [encode_crops(p, labels, cut, n) for p, n in zip(parts, counts, strict=True)]

        def run(trial: Trial) -> Score:
            settings = self.settings(trial.params, trial.seed)
            train, val, tune = features(settings.side, settings.margin, settings.views)
            network = fit_q_network(train, val, tune, len(labels), settings)
            return Score(play(network, val, settings).reward)

        return run
