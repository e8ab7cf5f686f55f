"""`idrl eval`: a model's figures on labelled photos, as JSON and as a page."""

import json
from argparse import Namespace
from dataclasses import replace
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
    add("--report", type=Path, metavar="FILE.html", help="tables, and the worst mistakes")
    add_detection_arguments(parser)
    add_data_arguments(parser)
    add_model_arguments(parser, several=True)


def run(options: Namespace) -> None:
    from idrl.evaluation.scoring import score

    asked = Options(options.min_detection, profile=options.profile)
    models = options.model or [None]
    pipelines = [load_pipeline(Namespace(**vars(options) | {"model": each})) for each in models]
    if options.report:  # before the long work, in case that the extra or the folder is missing
        from idrl.reports.evaluation import write_report

        options.report.parent.mkdir(parents=True, exist_ok=True)
    reader = replace(data_reader(options), limits=pipelines[0].limits)
    samples = reader.read(options.data, options.split)
    scores = [score(pipeline, samples, asked, options.only) for pipeline in pipelines]
    figures = [each.figures for each in scores]
    print(json.dumps(figures if len(figures) > 1 else figures[0], indent=2))
    if options.report:
        write_report(options.report, scores)
