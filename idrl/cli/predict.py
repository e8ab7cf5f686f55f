"""`idrl predict`: a JSON line for each photo, with its objects."""

import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import get_args

from idrl.cli.arguments import (
    Commands,
    Status,
    add_command,
    add_detection_arguments,
    add_ignore_argument,
    add_label_arguments,
    add_model_arguments,
    add_scheme_argument,
    load_pipeline,
)
from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.options import MaskFormat, Options


def add_to(commands: Commands) -> None:
    summary = "Find, outline and name the waste in photos."
    parser = add_command(commands, "predict", run, summary, "idrl predict photos/ > found.jsonl")
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="photos or folders; with --out, also an s3:// URL")
    add_detection_arguments(parser)
    add_label_arguments(parser)
    add("--mask", choices=get_args(MaskFormat), default="rle", help="default: COCO run lengths")
    add_ignore_argument(parser)
    add = parser.add_argument_group("batch job").add_argument
    add("--out", type=Path, metavar="DIR", help="write the lines here; the same command resumes")
    add("--metadata", type=Path, metavar="CSV", help="columns file, time, latitude, longitude")
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster")
    add_scheme_argument(parser)
    add_model_arguments(parser)


def run(options: Namespace) -> Status:
    from idrl.cli.lines import local_photos, print_lines, status
    from idrl.inference.ignored_region import IgnoredRegion
    from idrl.inference.lookahead import spread
    from idrl.jobs.analysis import Analysis, Fleet

    asked = Options(
        options.min_detection, options.min_confidence, options.labels, options.profile, options.mask
    )
    ignored = options.ignore and IgnoredRegion.read(options.ignore)
    if not options.out:
        if options.metadata or options.ray is not None:
            raise IdrlError(ErrorCode.BAD_OPTION, "--metadata and --ray need --out DIR")
        photos = local_photos(options.paths)
        pipeline = spread(load_pipeline(options), len(photos))
        return print_lines(photos, Analysis(pipeline, asked, ignored).result)

    from idrl.jobs.folder import run_folder

    fleet = None if options.ray is None else Fleet(options.ray, options.model, options.runtime)
    analysis = Analysis(load_pipeline(options), asked, ignored)
    done = run_folder(options.paths, options.out, analysis, metadata=options.metadata, fleet=fleet)
    print(json.dumps(asdict(done)))
    return status(done.failed, done.photos)
