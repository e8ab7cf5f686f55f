"""`idrl classify`: a JSON line for each photo of one object, with its label."""

from argparse import Namespace
from pathlib import Path

from idrl.cli.arguments import Commands, Status, add_command, add_model_arguments, load_pipeline
from idrl.io.folders import find_photos


def add_to(commands: Commands) -> None:
    summary = "Name the material in photos of one object each."
    parser = add_command(commands, "classify", run, summary, "idrl classify bottle.jpg")
    parser.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="photos or folders")
    add_model_arguments(parser)


def run(options: Namespace) -> Status:
    from idrl.cli.lines import print_lines

    photos, pipeline = find_photos(options.paths), load_pipeline(options)
    return print_lines(photos, lambda path: pipeline.classify(path).to_dict())
