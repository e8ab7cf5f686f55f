"""`idrl export`: from trained weights to a model folder."""

import json
import logging
from argparse import Namespace
from pathlib import Path
from typing import get_args

from idrl.cli.arguments import Commands, add_command, add_data_arguments, data_reader
from idrl.core.options import Precision

log = logging.getLogger(__name__)


def add_to(commands: Commands) -> None:
    summary = "Turn trained weights into a model folder."
    example = "idrl export --detector runs/detector --calibrate train.json --out model"
    parser = add_command(commands, "export", run, summary, example)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    for stage in "--detector", "--classifier":
        add(stage, type=Path, metavar="DIR", help="a run or model folder (default: the shipped)")
    add("--precision", choices=get_args(Precision), default="int8", help="default: int8")
    photos = {"--calibrate": "typical photos, which int8 needs"}
    photos["--tune"] = "outlined photos, not trained on, to choose the default threshold on"
    for name, meaning in photos.items():
        add(name, type=Path, nargs="+", default=[], metavar="DATA", help=meaning)
    add("--name", default="litter", help="the start of the model's name (default: litter)")
    add("--credit", action="append", default=[], metavar="TEXT", help="a source of your data")
    add_data_arguments(parser)


def run(options: Namespace) -> None:
    from idrl.training.export.folder import UNTUNED_THRESHOLD, Export, export

    reader = data_reader(options)
    job = Export(
        detector=options.detector,
        classifier=options.classifier,
        precision=options.precision,
        calibrate=reader.read(options.calibrate, labelled=False),
        tune=reader.read(options.tune, "val"),
        name=options.name,
        credits=options.credit,
    )
    manifest = export(job, options.out)
    print(json.dumps(manifest.model_dump(), indent=2))
    if not job.tune and manifest.detector.min_detection == UNTUNED_THRESHOLD:
        log.warning("the threshold is %s; --tune would choose it on your photos", UNTUNED_THRESHOLD)
    log.info("%s is in %s", manifest.name, options.out)
