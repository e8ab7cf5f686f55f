"""`idrl eval`: a model's figures on labelled photos, as JSON."""

import json
from argparse import Namespace
from pathlib import Path

from idrl.cli.arguments import (
    Commands,
    add_command,
    add_data_arguments,
    add_detection_arguments,
    add_model_arguments,
    data_reader,
    load_pipeline,
)
from idrl.core.options import Options


def add_to(commands: Commands) -> None:
    summary = "Measure a model on labelled photos."
    example = "idrl eval test.json --label-map recipe/taco-labels.csv"
    parser = add_command(commands, "eval", run, summary, example)
    add = parser.add_argument
    add("data", type=Path, nargs="+", metavar="DATA", help="COCO, YOLO, CSV or class folders")
    add("--split", choices=("train", "val", "test"), default="val", help="of a YOLO folder")
    add("--only", choices=("detector", "classifier"), help="measure one stage alone")
    add_detection_arguments(parser)
    add_data_arguments(parser)
    add_model_arguments(parser)


def run(options: Namespace) -> None:
    from idrl.evaluation.scoring import score

    asked = Options(options.min_detection, profile=options.profile)
    pipeline = load_pipeline(options)
    samples = data_reader(options).read(options.data, options.split)
    print(json.dumps(score(pipeline, samples, asked, options.only), indent=2))
