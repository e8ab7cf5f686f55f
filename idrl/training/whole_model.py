"""From outlined photos to a model folder with a report. Each part resumes after a kill."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from idrl.core.options import Options
from idrl.evaluation.scoring import score
from idrl.inference.model_folder import MANIFEST, ModelFolder, as_model_folder, weights_file
from idrl.inference.pipeline import Pipeline
from idrl.io.datasets.samples import Sample
from idrl.io.runs import open_run
from idrl.models import dqln
from idrl.reports.evaluation import write_report
from idrl.training import detector
from idrl.training.classifier import ClassifierData, checked_labels, train_classifier
from idrl.training.detector_learner import DetectorData
from idrl.training.export.folder import Export, export
from idrl.training.mining import finder
from idrl.training.settings import ClassifierSettings, DetectorSettings

_LEAST_STEPS = 100
_STEPS_A_VALIDATION = 400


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
    start, begun = recipe.start, as_model_folder(recipe.start)
    first, second = (weights_file(start, stage.WEIGHTS) for stage in (detector, dqln))
    found, named, draft = (out / "runs" / name for name in ("detector", "classifier", "model"))
    with open_run(out, "all", {}):
        detector.train_detector(outlined, first, _sized(recipe.detector, len(data.train)), found)
        train_classifier(data, second, recipe.classifier, named, finder(found))
        if not (out / MANIFEST).exists():
            credits = begun.manifest.credits if begun else []
            if not draft.exists():
                export(Export(found, named, "int8", data.train, data.tune, "own", credits), draft)
            for name in *ModelFolder.open(draft).manifest.files, MANIFEST:
                shutil.copy(draft / name, out / ".part")
                (out / ".part").replace(out / name)
        shutil.rmtree(draft, ignore_errors=True)
        scores = score(Pipeline.load(out), data.val, Options())
        note = "These are the validation photos. They chose the weights, so they flatter a little."
        write_report(out / "report.html", [scores], [note])
    return scores.figures


def _sized(settings: DetectorSettings, photos: int) -> DetectorSettings:
    """Unless told otherwise, few photos get a short schedule."""
    steps = min(max(2 * photos, _LEAST_STEPS), settings.steps)
    sized = {"steps": steps, "validations": max(steps // _STEPS_A_VALIDATION, 1)}
    unset = {name: value for name, value in sized.items() if name not in settings.model_fields_set}
    return settings.model_copy(update=unset)
