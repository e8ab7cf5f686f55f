"""Names an object from several views, by thresholds and refining classifiers for each label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, mode
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from idrl.core.arrays import Box
from idrl.core.options import Runtime, require_choice
from idrl.core.result import Verdict
from idrl.inference.classifier import Classifier
from idrl.inference.pipeline import Pipeline
from idrl.io.files import read_toml, validating
from idrl.io.photos import Photo

type View = tuple[Photo, Box]


class Rule(BaseModel):
    """What a configuration says of one label. None stands for the general threshold."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    min_detection: float | None = Field(default=None, ge=0, le=1)
    min_confidence: float | None = Field(default=None, ge=0, le=1)
    refine: str | None = None
    """A model folder, whose classifier splits the label."""


@dataclass(frozen=True)
class Naming:
    path: tuple[str, ...]
    """From the first classifier's label to the finest, such as plastic, PET, blue."""

    confidence: float
    """The product along the path."""

    needs_review: bool
    kind: str | None = None
    """As most views give it."""


@dataclass(frozen=True)
class Cascade:
    classifier: Classifier
    rules: Mapping[str, Rule] = field(default_factory=dict)
    refiners: Mapping[str, Classifier] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, classifier: Classifier, runtime: Runtime = "auto") -> Self:
        """A TOML file with a table for each label. Model folders are relative to it."""
        with validating(path):
            rules = TypeAdapter(dict[str, Rule]).validate_python(read_toml(path))
        refiners = {
            label: Pipeline.load(path.parent / rule.refine, runtime=runtime).classifier
            for label, rule in rules.items()
            if rule.refine is not None
        }
        cascade = cls(classifier, rules, refiners)
        for label in rules:
            require_choice(f"a label in {path}", label, cascade.labels)
        return cascade

    @property
    def labels(self) -> list[str]:
        """All that an object can be given."""
        labels = list(self.classifier.labels)
        for label in labels:  # which grows
            if label in self.refiners:
                labels += [finer for finer in self.refiners[label].labels if finer not in labels]
        return labels

    def warm_up(self) -> None:
        for classifier in self.classifier, *self.refiners.values():
            classifier.warm_up()

    def least_detection(self, general: float) -> float:
        """What an object must score to have a chance under some label."""
        own = (rule.min_detection for rule in self.rules.values())
        return min([general, *(least for least in own if least is not None)])

    def name(
        self, views: Sequence[View], detection: float, min_detection: float, min_confidence: float
    ) -> Naming | None:
        """The finest label on the object's path whose thresholds it meets, if any.

        A label that sets no threshold takes that of the label before it. What most views take for
        no waste has none.
        """
        naming, accepted = Naming((), 1, False), None
        classifier: Classifier | None = self.classifier
        while classifier:
            verdicts = [classifier.judge(photo, [box])[0] for photo, box in views]
            if not naming.path:
                if 2 * sum(v.is_waste for v in verdicts) < len(verdicts):
                    break
                detection *= fmean(v.trust for v in verdicts)
            label, confidence, doubted = _vote(verdicts)
            if label in naming.path:  # as from a refiner whose class "plastic" means any other
                break
            naming = Naming(
                (*naming.path, label),
                naming.confidence * confidence,
                naming.needs_review or doubted,
                naming.kind or mode(verdict.kind for verdict in verdicts),
            )
            rule = self.rules.get(label, Rule())
            min_detection = min_detection if rule.min_detection is None else rule.min_detection
            min_confidence = min_confidence if rule.min_confidence is None else rule.min_confidence
            if detection >= min_detection and naming.confidence >= min_confidence:
                accepted = naming
            classifier = self.refiners.get(label)
        return accepted


def _vote(verdicts: Sequence[Verdict]) -> tuple[str, float, bool]:
    """The label with the best mean probability, that mean, and whether most views doubt it."""
    means = {label: fmean(v.scores[label] for v in verdicts) for label in verdicts[0].scores}
    label = max(means, key=means.__getitem__)
    sure = sum(verdict.label == label and not verdict.needs_review for verdict in verdicts)
    return label, means[label], 2 * sure <= len(verdicts)
