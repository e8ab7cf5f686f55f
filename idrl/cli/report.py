"""`idrl report`: tables, maps, overlays and a page from a folder job."""

import json
from argparse import Namespace
from pathlib import Path

from idrl.cli.arguments import Commands, Status, add_command, add_label_arguments
from idrl.core.options import Options


def add_to(commands: Commands) -> None:
    summary = "Filter and export the output of `predict --out`, without inference."
    parser = add_command(commands, "report", run, summary, "idrl report job/ --labels glass")
    add = parser.add_argument
    add("job", type=Path, metavar="OUT", help="the job's output folder")
    add("--out", type=Path, metavar="DIR", help="where to write (default: OUT/report)")
    everything = "csv,parquet,coco,geojson,html"
    add("--formats", default=everything, metavar="A,B", help="default: %(default)s")
    add("--overlays", action="store_true", help="also draw each photo with its objects")
    add("--photos", metavar="PATH", help="the job's input folder or URL, if it has moved")
    add("--min-detection", type=float, metavar="0..1", help="the least detection_confidence")
    add_label_arguments(parser)


def run(options: Namespace) -> Status:
    from PIL import Image

    from idrl.io.job_folder import JobFolder
    from idrl.jobs.report import Report

    Image.MAX_IMAGE_PIXELS = None  # only photos that the job has read are opened
    asked = Options(options.min_detection, options.min_confidence, options.labels)
    report = Report(JobFolder(options.job), asked, options.photos)
    out = options.out or options.job / "report"
    totals = report.write(out, options.formats.split(","), overlays=options.overlays)
    print(json.dumps(totals))
    return Status.SOME_FAILED if totals["missing_overlays"] else Status.DONE
