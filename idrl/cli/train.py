"""`idrl train`: from labelled photos to a run folder with weights."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from idrl.cli.arguments import Commands, add_command, add_data_arguments, data_reader


def add_to(commands: Commands) -> None:
    example = "idrl train detector train.json --out runs/detector"
    train = add_command(commands, "train", None, "Train a stage on labelled photos.", example)
    stages = train.add_subparsers(required=True, metavar="STAGE")

    summary = "Train the detector on a COCO file or a YOLO segmentation folder."
    detector = add_command(stages, "detector", run_detector, summary, example)
    _add_run_arguments(detector)
    add = detector.add_argument
    add("--minutes", type=float, metavar="N", help="fit the schedule to this time, not to --steps")
    add("--extra", type=Path, nargs="+", default=[], metavar="DATA", help="close-ups, shown less")
    add_start_arguments(detector)

    summary = "Train the classifier on class folders, a CSV table, COCO or YOLO."
    example = "idrl train classifier photos/ --out runs/classifier"
    classifier = add_command(stages, "classifier", run_classifier, summary, example)
    _add_run_arguments(classifier)
    classifier.add_argument(
        "--tune",
        type=Path,
        nargs="+",
        default=[],
        metavar="DATA",
        help="photos to fit doubt and calibration on (default: an eighth of DATA)",
    )


def add_start_arguments(parser: ArgumentParser) -> None:
    start = parser.add_mutually_exclusive_group().add_argument
    start("--start", type=Path, metavar="DIR", help="a run or model folder (default: the shipped)")
    start(
        "--imagenet",
        nargs="?",
        const="timm/densenet169.tv_in1k",
        metavar="NAME",
        help="start afresh from these Hugging Face weights (default: %(const)s)",
    )


def _add_run_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, nargs="+", metavar="DATA")
    add("--out", type=Path, required=True, metavar="DIR", help="the same command resumes there")
    add("--val", type=Path, nargs="+", default=[], metavar="DATA", help="default: a sixth of DATA")
    add("--config", type=Path, metavar="TOML", help="more settings: see docs/training.md")
    add("--steps", type=int, metavar="N")
    add("--seed", type=int, metavar="N")
    add_data_arguments(parser)


def run_detector(options: Namespace) -> None:
    from idrl.inference.model_folder import weights_file
    from idrl.training.detector import WEIGHTS, train_detector
    from idrl.training.detector_learner import DetectorData
    from idrl.training.settings import DetectorSettings, read_settings

    given = {"steps": options.steps, "minutes": options.minutes, "seed": options.seed}
    settings = read_settings(DetectorSettings, options.config, "detector", **given)
    start = options.imagenet or weights_file(options.start, WEIGHTS)
    reader = data_reader(options)
    train, val = reader.read_train_and_val(options.data, options.val, settings.seed)
    data = DetectorData(train, val, reader.read(options.extra))
    print(json.dumps(train_detector(data, start, settings, options.out)))


def run_classifier(options: Namespace) -> None:
    from idrl.io.datasets.formats import hold_out
    from idrl.training.classifier import ClassifierData, train_classifier
    from idrl.training.settings import ClassifierSettings, read_settings

    given = {"steps": options.steps, "seed": options.seed}
    settings = read_settings(ClassifierSettings, options.config, "classifier", **given)
    reader = data_reader(options)
    train, val = reader.read_train_and_val(options.data, options.val, settings.seed)
    if not (tune := reader.read(options.tune, "val")):
        train, tune = hold_out(train, 1 / 8, settings.seed)
    outcome = train_classifier(ClassifierData(train, val, tune), settings, options.out)
    print(json.dumps(asdict(outcome)))
