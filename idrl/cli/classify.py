"""`idrl classify`: a JSON line for each photo of one object, with its label."""

from argparse import Namespace

from idrl.cli.arguments import (
    Commands,
    Status,
    add_command,
    add_model_arguments,
    add_scheme_argument,
    load_pipeline,
)


def add_to(commands: Commands) -> None:
    summary = "Name the material in photos of one object each."
    parser = add_command(commands, "classify", run, summary, "idrl classify bottle.jpg")
    parser.add_argument("paths", nargs="+", metavar="PATH", help="photos or folders")
    add_scheme_argument(parser)
    add_model_arguments(parser)


def run(options: Namespace) -> Status:
    from idrl.cli.lines import local_photos, print_lines
    from idrl.inference.lookahead import spread

    photos = local_photos(options.paths)
    pipeline = spread(load_pipeline(options), len(photos))
    return print_lines(photos, lambda path: pipeline.classify(path).to_dict())
