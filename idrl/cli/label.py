"""`idrl label`: outlines from boxes or from one-object photos, as a COCO file."""

from argparse import Namespace
from pathlib import Path

from idrl.cli.arguments import Commands, add_command, add_data_arguments, data_reader


def add_to(commands: Commands) -> None:
    summary = "Draw outlines from boxes, or in photos of one object, with SAM 2.1."
    parser = add_command(commands, "label", run, summary, "idrl label boxes.json --out masks.json")
    add = parser.add_argument
    add("data", type=Path, nargs="+", metavar="DATA", help="COCO, YOLO, CSV or class folders")
    add("--out", type=Path, required=True, metavar="JSON", help="a new COCO file")
    add("--split", choices=("train", "val", "test"), default="train", help="of a YOLO folder")
    add(
        "--side",
        type=int,
        choices=(512, 1024),
        default=1024,
        help="the size at which SAM looks; 512 is much faster, and enough for large objects",
    )
    add_data_arguments(parser)


def run(options: Namespace) -> None:
    from idrl.training.labelling import label

    options.out.parent.mkdir(parents=True, exist_ok=True)  # before the long work
    label(data_reader(options).read(options.data, options.split), options.out, options.side)
