"""`idrl predict`: a JSON line for each photo, with its objects."""

from argparse import Namespace
from pathlib import Path
from typing import get_args

from idrl.cli.arguments import (
    Commands,
    Status,
    add_command,
    add_detection_arguments,
    add_model_arguments,
    load_pipeline,
)
from idrl.core.options import MaskFormat, Options
from idrl.io.folders import find_photos


def add_to(commands: Commands) -> None:
    summary = "Find, outline and name the waste in photos."
    parser = add_command(commands, "predict", run, summary, "idrl predict photos/ > found.jsonl")
    add = parser.add_argument
    add("paths", type=Path, nargs="+", metavar="PATH", help="photos, or folders of them")
    add_detection_arguments(parser)
    add("--min-confidence", type=float, default=0, metavar="0..1", help="the least confidence")
    add("--labels", action="append", metavar="A,B", help="keep only objects with these labels")
    add("--mask", choices=get_args(MaskFormat), default="rle", help="default: COCO run lengths")
    add_model_arguments(parser)


def run(options: Namespace) -> Status:
    from idrl.cli.lines import print_lines

    asked = Options(
        options.min_detection, options.min_confidence, options.labels, options.profile, options.mask
    )
    photos, pipeline = find_photos(options.paths), load_pipeline(options)
    pipeline.wanted_labels(asked)  # a mistyped label is a wrong call, not a failure of each photo
    return print_lines(photos, lambda path: pipeline.predict(path, **vars(asked)).to_dict())
