"""Assembles a model folder. It appears whole or not at all."""

import hashlib
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.options import Precision
from idrl.evaluation.mask_ap import MaskMatches, has_outlines, is_outlined
from idrl.evaluation.pairs import as_detections
from idrl.evaluation.scoring import detect_all, name_all
from idrl.evaluation.threshold import choose_threshold
from idrl.inference.detector import WEAK_SCORE
from idrl.inference.lookahead import spread
from idrl.inference.model_folder import (
    CLASSIFIER_GRAPHS,
    DETECTOR_GRAPHS,
    FORMAT,
    MANIFEST,
    ClassifierFacts,
    DetectorFacts,
    Manifest,
    ModelFolder,
    as_model_folder,
    weights_file,
)
from idrl.inference.pipeline import Pipeline
from idrl.io.datasets.samples import Sample
from idrl.io.files import sha256, write_json
from idrl.models import dqln
from idrl.models.weights import load_tensors
from idrl.training import detector
from idrl.training.export.graphs import serialise
from idrl.training.export.stages import classifier_graphs, detector_graphs

UNTUNED_THRESHOLD = 0.6
_WASTE_WEIGHT = 1 / 3
"""That of each of the three parts of the detector's own score."""

_ENCODER_CREDITS = (
    "DenseNet: Huang et al.; ImageNet weights from torchvision (BSD-3-Clause) through timm",
    "MobileNetV3-Large: Howard et al.; ImageNet weights by Ross Wightman, timm (Apache-2.0)",
    "DINOv2-small: Oquab et al., Meta AI (Apache-2.0)",
)


@dataclass(frozen=True)
class Export:
    detector: Path | None
    classifier: Path | None
    """Each a run folder or a model folder. None stands for the shipped model."""

    precision: Precision
    calibrate: Sequence[Sample]
    tune: Sequence[Sample]
    name: str
    credits: Sequence[str]


def export(job: Export, out: Path) -> Manifest:
    if out.exists() and any(out.iterdir()):
        raise IdrlError(ErrorCode.RUN_CONFLICT, f"{out} is not empty; name a new folder")
    check_tune(job.tune)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=out.parent) as scratch:
        draft = Path(scratch) / "model"
        draft.mkdir()
        manifest = _write_model(job, draft)
        write_json(draft / MANIFEST, manifest.model_dump())
        pipeline = spread(Pipeline.load(draft))
        pipeline.warm_up()  # a graph that does not compile must not become a model folder
        if job.tune:
            manifest = _tuned(pipeline, [*filter(is_outlined, job.tune)])
        digest = hashlib.sha256(manifest.model_dump_json().encode()).hexdigest()
        manifest = manifest.model_copy(update={"name": f"{job.name}-{digest[:6]}"})
        write_json(draft / MANIFEST, manifest.model_dump())
        draft.replace(out)
    return manifest


def check_tune(tune: Sequence[Sample]) -> None:
    if tune and not has_outlines(tune):
        raise IdrlError(ErrorCode.BAD_DATA, "no photo of --tune has all its objects outlined")


def _write_model(job: Export, draft: Path) -> Manifest:
    found = Path(shutil.copy(weights_file(job.detector, detector.WEIGHTS), draft))
    named = Path(shutil.copy(weights_file(job.classifier, dqln.WEIGHTS), draft))
    pixels, crop = load_tensors(found)[1]["pixels"], load_tensors(named)[1]
    finder, namer = as_model_folder(job.detector), as_model_folder(job.classifier)
    has_detector = _copy_graphs(finder, DETECTOR_GRAPHS, job.precision, draft)
    has_classifier = _copy_graphs(namer, CLASSIFIER_GRAPHS, job.precision, draft)
    if job.precision == "int8" and not job.calibrate and not (has_detector and has_classifier):
        raise IdrlError(
            ErrorCode.BAD_OPTION,
            "int8 needs typical photos: give your training data to --calibrate",
        )
    graphs = {} if has_detector else detector_graphs(found, pixels, job.precision, job.calibrate)
    graphs |= {} if has_classifier else classifier_graphs(named, job.precision, job.calibrate)
    for name, graph in graphs.items():
        (draft / f"{name}.onnx").write_bytes(serialise(graph))

    threshold, weight = (0, _WASTE_WEIGHT) if job.tune else _untuned(finder, namer)
    inherited = [credit for each in (finder, namer) if each for credit in each.manifest.credits]
    return Manifest(
        format=FORMAT,
        name=job.name,
        labels=crop["labels"],
        kinds=crop.get("kinds", []),
        precision=job.precision,
        detector=DetectorFacts(pixels=pixels, min_detection=threshold),
        classifier=ClassifierFacts(side=crop["side"], margin=crop["margin"], waste_weight=weight),
        credits=list(dict.fromkeys([*job.credits, *inherited, *_ENCODER_CREDITS])),
        files={path.name: sha256(path) for path in sorted(draft.iterdir())},
    )


def _untuned(finder: ModelFolder | None, namer: ModelFolder | None) -> tuple[float, float]:
    """A threshold and a waste weight. One that a classifier had a say in holds for it alone."""
    if finder and (not finder.manifest.classifier.waste_weight or finder == namer):
        return finder.manifest.detector.min_detection, finder.manifest.classifier.waste_weight
    return UNTUNED_THRESHOLD, 0


def _copy_graphs(
    folder: ModelFolder | None, names: Sequence[str], precision: Precision, draft: Path
) -> bool:
    """A stage that a model folder already holds at this precision need not be exported again."""
    if folder is None or folder.manifest.precision != precision:
        return False
    for name in names:
        shutil.copy(folder.file(f"{name}.onnx"), draft)
    return True


def _tuned(pipeline: Pipeline, tune: Sequence[Sample]) -> Manifest:
    manifest, found = pipeline.manifest, detect_all(pipeline, tune, "default", WEAK_SCORE)
    named = name_all(pipeline, tune, found, "default")
    threshold = choose_threshold(MaskMatches(tune, as_detections(named)))
    facts = DetectorFacts(pixels=manifest.detector.pixels, min_detection=threshold)
    return manifest.model_copy(update={"detector": facts})
