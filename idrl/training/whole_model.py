"""From outlined photos to a model folder with a report. Each part resumes after a kill."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.options import Options
from idrl.evaluation.scoring import score
from idrl.inference.model_folder import MANIFEST, ModelFolder, as_model_folder, weights_file
from idrl.inference.pipeline import Pipeline
from idrl.io.datasets.samples import Sample
from idrl.io.runs import open_run, stored_settings
from idrl.models import dqln
from idrl.reports.evaluation import write_report
from idrl.training import detector
from idrl.training.classifier import ClassifierData, checked_labels, train_classifier
from idrl.training.detector_learner import DetectorData
from idrl.training.export.folder import Export, check_tune, export
from idrl.training.mining import Finder
from idrl.training.settings import ClassifierSettings, DetectorSettings, Settings

_LEAST_STEPS = 100
_STEPS_A_VALIDATION = 400
_FEW_PHOTOS = 150


@dataclass(frozen=True)
class Recipe:
    start: Path | None
    """A model folder. None stands for the shipped one."""

    detector: DetectorSettings
    classifier: ClassifierSettings


def train_model(
    data: ClassifierData, extra: Sequence[Sample], recipe: Recipe, out: Path
) -> dict[str, object]:
    """Returns the exported model's figures on the validation photos."""
    outlined = DetectorData(data.train, data.val, extra)
    checked_labels(data, recipe.classifier)  # now, not after the detector's training
    check_tune(data.tune)
    start, begun = recipe.start, as_model_folder(recipe.start)
    first, second = (weights_file(start, stage.WEIGHTS) for stage in (detector, dqln))
    found, named, half, draft = (
        out / "runs" / name for name in ("detector", "classifier", "half-model", "model")
    )
    credits = begun.manifest.credits if begun else []

    def exported(finder: Path, namer: Path | None, tune: Sequence[Sample], folder: Path) -> Path:
        if not folder.exists():
            export(Export(finder, namer, "int8", data.train, tune, "own", credits), folder)
        return folder

    with open_run(out, "all", {}):
        trained = (found / detector.WEIGHTS).exists() and (named / dqln.WEIGHTS).exists()
        if (done := (out / MANIFEST).exists()) and not trained:
            raise IdrlError(
                ErrorCode.RUN_CONFLICT, f"{out} holds a finished model; name a new folder"
            )
        sizes = _detector_sizes(recipe.detector, len(data.train))
        detector.train_detector(outlined, first, _sized(recipe.detector, sizes, found), found)
        # The detector is exported first, because its graphs find the false alarms much faster.
        find = Finder(out if done else exported(found, start, (), half))
        sizes = _classifier_sizes(recipe.classifier, sum(len(s.labelled) for s in data.train))
        train_classifier(data, second, _sized(recipe.classifier, sizes, named), named, find)
        if not done:
            manifest = ModelFolder.open(exported(half, named, data.tune, draft)).manifest
            for name in *manifest.files, MANIFEST:
                shutil.copy(draft / name, out / ".part")
                (out / ".part").replace(out / name)
        for folder in half, draft:
            shutil.rmtree(folder, ignore_errors=True)
        scores = score(Pipeline.load(out), data.val, Options())
        note = "These are the validation photos. They chose the weights, so they flatter a little."
        write_report(out / "report.html", [scores], [note])
    return scores.figures


def _detector_sizes(settings: DetectorSettings, photos: int) -> dict[str, int]:
    """In short runs, a search found that training DenseNet's last block alone does as well."""
    steps = min(max(2 * photos, _LEAST_STEPS), settings.steps)
    sizes = {"steps": steps, "validations": max(steps // _STEPS_A_VALIDATION, 1)}
    return sizes | {"frozen_blocks": 3 if photos <= _FEW_PHOTOS else settings.frozen_blocks}


def _classifier_sizes(settings: ClassifierSettings, objects: int) -> dict[str, int]:
    return {"steps": min(max(2 * objects, _LEAST_STEPS), settings.steps)}


def _sized[T: Settings](settings: T, sizes: Mapping[str, int], run: Path) -> T:
    """Unless told otherwise, little data gets a short schedule. A begun run keeps its own."""
    unset, began = sizes.keys() - settings.model_fields_set, stored_settings(run)
    return settings.model_copy(update={name: began.get(name, sizes[name]) for name in unset})
