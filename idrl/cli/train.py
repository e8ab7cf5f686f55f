"""`idrl train`: from labelled photos to a run folder with weights, or to a whole model."""

import json
from argparse import ArgumentParser, Namespace, _ActionsContainer
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from idrl.cli.arguments import Commands, add_command, add_data_arguments, data_reader
from idrl.core.errors import ErrorCode, IdrlError

if TYPE_CHECKING:
    from idrl.training.settings import ClassifierSettings, DetectorSettings


def add_to(commands: Commands) -> None:
    example = "idrl train all coco.json --out model"
    train = add_command(commands, "train", None, "Train on labelled photos.", example)
    stages = train.add_subparsers(required=True, metavar="STAGE")

    summary = "Train both stages on COCO or YOLO outlines, and export a model with a report."
    both = add_command(stages, "all", run_all, summary, example)
    _add_run_arguments(both)
    _add_start_folder(both)
    _add_detector_arguments(both)
    _add_classifier_arguments(both)

    summary = "Train the detector on a COCO file or a YOLO segmentation folder."
    example = "idrl train detector train.json --out runs/detector"
    detector = add_command(stages, "detector", run_detector, summary, example)
    _add_run_arguments(detector)
    _add_detector_arguments(detector)
    add_start_arguments(detector)

    summary = "Train the classifier on class folders, a CSV table, COCO or YOLO."
    example = "idrl train classifier photos/ --out runs/classifier"
    classifier = add_command(stages, "classifier", run_classifier, summary, example)
    _add_run_arguments(classifier)
    _add_classifier_arguments(classifier)
    start = classifier.add_mutually_exclusive_group()
    _add_start_folder(start)
    start.add_argument("--public", action="store_true", help="start from the public encoders")
    meaning = "a server's store of corrections, to replay among DATA"
    classifier.add_argument("--feedback", type=Path, metavar="FILE", help=meaning)
    meaning = "the run or model whose false alarms it learns (default: the shipped)"
    classifier.add_argument("--detector", type=Path, metavar="DIR", help=meaning)


def add_start_arguments(parser: ArgumentParser) -> None:
    start = parser.add_mutually_exclusive_group()
    _add_start_folder(start)
    start.add_argument(
        "--imagenet",
        nargs="?",
        const="timm/densenet169.tv_in1k",
        metavar="NAME",
        help="start afresh from these Hugging Face weights (default: %(const)s)",
    )


def _add_start_folder(parser: _ActionsContainer) -> None:
    meaning = "a run or model folder (default: the shipped)"
    parser.add_argument("--start", type=Path, metavar="DIR", help=meaning)


def _add_run_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, nargs="+", metavar="DATA")
    add("--out", type=Path, required=True, metavar="DIR", help="the same command resumes there")
    add("--val", type=Path, nargs="+", default=[], metavar="DATA", help="default: a sixth of DATA")
    add("--config", type=Path, metavar="TOML", help="more settings: see docs/training.md")
    add("--steps", type=int, metavar="N", help="the detector's, or else Q-learning's")
    add("--seed", type=int, metavar="N")
    add_data_arguments(parser)


def _add_detector_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--minutes", type=float, metavar="N", help="fit the detector's schedule to this time")
    add("--extra", type=Path, nargs="+", default=[], metavar="DATA", help="close-ups, shown less")


def _add_classifier_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    meaning = "photos to fit doubt on (default: an eighth of DATA)"
    add("--tune", type=Path, nargs="+", default=[], metavar="DATA", help=meaning)
    add("--costs", type=Path, metavar="CSV", help="of mistakes: columns true, named, cost")


def run_all(options: Namespace) -> None:
    from idrl.training.classifier import ClassifierData
    from idrl.training.whole_model import Recipe, train_model

    detector, classifier = _detector_settings(options), _classifier_settings(options, None)
    reader = data_reader(options)
    train, val = reader.read_train_and_val(options.data, options.val, detector.seed)
    train, tune = reader.read_tune(train, options.tune, detector.seed)
    data, extra = ClassifierData(train, val, tune), reader.read(options.extra)
    figures = train_model(data, extra, Recipe(options.start, detector, classifier), options.out)
    print(json.dumps(figures))


def run_detector(options: Namespace) -> None:
    from idrl.inference.model_folder import weights_file
    from idrl.training.detector import WEIGHTS, train_detector
    from idrl.training.detector_learner import DetectorData

    settings = _detector_settings(options)
    start = options.imagenet or weights_file(options.start, WEIGHTS)
    reader = data_reader(options)
    train, val = reader.read_train_and_val(options.data, options.val, settings.seed)
    data = DetectorData(train, val, reader.read(options.extra))
    print(json.dumps(train_detector(data, start, settings, options.out)))


def run_classifier(options: Namespace) -> None:
    from idrl.inference.model_folder import weights_file
    from idrl.io.feedback import FeedbackStore
    from idrl.models.dqln import WEIGHTS
    from idrl.training.classifier import ClassifierData, train_classifier
    from idrl.training.corrections import train_on_corrections
    from idrl.training.mining import Finder

    settings = _classifier_settings(options, options.steps)
    start = None if options.public else weights_file(options.start, WEIGHTS)
    if options.feedback and options.public:
        raise IdrlError(ErrorCode.BAD_OPTION, "--feedback goes on from a model, so not --public")
    if options.feedback and not options.feedback.exists():
        raise IdrlError(ErrorCode.NOT_FOUND, f"{options.feedback} does not exist")
    corrections = options.feedback and FeedbackStore(options.feedback).read("accepted")
    find, reader = Finder(options.detector), data_reader(options)
    train, val = reader.read_train_and_val(options.data, options.val, settings.seed)
    train, tune = reader.read_tune(train, options.tune, settings.seed)
    data = ClassifierData(train, val, tune)
    if start and options.feedback:
        outcome = train_on_corrections(
            [*corrections.values()], data, start, settings, options.out, find
        )
    else:
        outcome = train_classifier(data, start, settings, options.out, find)
    print(json.dumps(asdict(outcome)))


def _detector_settings(options: Namespace) -> DetectorSettings:
    from idrl.training.settings import DetectorSettings, read_settings

    given = {"steps": options.steps, "minutes": options.minutes, "seed": options.seed}
    settings = read_settings(DetectorSettings, options.config, "detector", **given)
    # The file's `minutes` would outrank --steps.
    return settings.model_copy(update={"minutes": options.minutes}) if options.steps else settings


def _classifier_settings(options: Namespace, steps: int | None) -> ClassifierSettings:
    from idrl.io.cost_table import read_costs
    from idrl.training.settings import ClassifierSettings, read_settings

    costs = options.costs and read_costs(options.costs)
    given = {"steps": steps, "seed": options.seed, "costs": costs}
    return read_settings(ClassifierSettings, options.config, "classifier", **given)
