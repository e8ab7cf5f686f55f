"""The arguments that several commands share, and the values that they stand for.

A command imports the library only once it runs, so that `--help` answers at once.
"""

import argparse
import logging
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from idrl.core.options import Profile, Runtime

if TYPE_CHECKING:
    from idrl.inference.pipeline import Pipeline
    from idrl.io.datasets.formats import Reader
    from idrl.io.video import Video

log = logging.getLogger(__name__)

type Commands = argparse._SubParsersAction[argparse.ArgumentParser]


class Status(IntEnum):
    DONE = 0
    ABORTED = 1
    WRONG_CALL = 2
    SOME_FAILED = 3


def video_status(video: Video) -> Status:
    """A live source is expected to break now and then."""
    if video.live or not video.damaged:
        return Status.DONE
    log.warning("idrl: %s is damaged or cut short; the rest was read", video.name)
    return Status.SOME_FAILED


def add_command(
    commands: Commands,
    name: str,
    run: Callable[[argparse.Namespace], Status | None] | None,
    summary: str,
    example: str,
) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name, help=summary, description=summary, epilog=f"example: {example}", suggest_on_error=True
    )
    parser.set_defaults(run=run)
    return parser


def add_model_arguments(parser: argparse.ArgumentParser, several: bool = False) -> None:
    add = parser.add_argument_group("model").add_argument
    meaning = "a model folder (default: the shipped one)" + "; repeat it to compare" * several
    add("--model", type=Path, action="append" if several else "store", metavar="DIR", help=meaning)
    add("--runtime", choices=get_args(Runtime), default="auto", help="default: what suits the CPU")
    add("--max-megapixels", type=float, default=120, metavar="N", help="per photo (default: 120)")
    add("--max-mebibytes", type=float, default=64, metavar="N", help="per file (default: 64)")


def add_detection_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--min-detection",
        type=float,
        metavar="0..1",
        help="the least detection_confidence (default: the model's threshold)",
    )
    parser.add_argument(
        "--profile", choices=get_args(Profile), default="default", help="speed against recall"
    )


def add_label_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--min-confidence", type=float, default=0, metavar="0..1", help="the least confidence")
    add("--labels", action="append", metavar="A,B", help="keep only objects with these labels")


def add_scheme_argument(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    meaning = "the bins: recycling, four-bins, a TOML file or an item,bin CSV"
    meaning += f" (default: {default})" if default else ""
    parser.add_argument("--scheme", default=default, metavar="FILE", help=meaning)


def add_ignore_argument(parser: argparse.ArgumentParser) -> None:
    meaning = "leave out objects in this picture's white part"
    parser.add_argument("--ignore", type=Path, metavar="MASK.png", help=meaning)


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("data").add_argument
    add("--images", type=Path, metavar="DIR", help="the photos, if not beside the file naming them")
    add("--label-map", type=Path, metavar="CSV", help="renames labels: columns category, material")


def load_pipeline(options: argparse.Namespace) -> Pipeline:
    from PIL import Image

    from idrl import Limits, Pipeline

    Image.MAX_IMAGE_PIXELS = None  # the process is ours, and --max-megapixels is its one limit
    limits = Limits(options.max_megapixels, options.max_mebibytes)
    scheme = getattr(options, "scheme", None)
    return Pipeline.load(options.model, runtime=options.runtime, limits=limits, scheme=scheme)


def data_reader(options: argparse.Namespace) -> Reader:
    from idrl.io.datasets.formats import Reader

    return Reader(options.images, options.label_map)
