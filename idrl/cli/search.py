"""`idrl search`: tunes hyperparameters on the user's data."""

import json
import re
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from idrl.cli.arguments import Commands, add_command, add_data_arguments
from idrl.cli.train import add_start_arguments

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_MOST = 10**9


def add_to(commands: Commands) -> None:
    summary = "Search for the best training settings, with the dragonfly algorithm."
    example = "idrl search --data train.json --time 8h --out studies/night"
    parser = add_command(commands, "search", run, summary, example)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="the same command resumes there")
    add("--data", type=Path, nargs="+", default=[], metavar="DATA", help="as for `idrl train`")
    add("--time", type=_duration, metavar="8h", help="the budget, which also sets --steps")
    add("--objective", default="detector", help="detector (default), classifier, FILE.py:FUNCTION")
    add("--maximize", action="store_true", help="a FUNCTION's value; by default it is minimised")
    add("--space", type=Path, metavar="TOML", help="what to search: see docs/search.md")
    add(
        "--max-latency", type=_whole(1), metavar="MS", help="the served detector's time for a photo"
    )

    add = parser.add_argument_group("method").add_argument
    add("--method", default="dragonfly", help="dragonfly (default), random, tpe or a mealpy class")
    add(
        "--population",
        type=_whole(2),
        default=6,
        metavar="N",
        help="trials a generation (default: 6)",
    )
    add("--steps", type=_whole(1), metavar="N", help="generations after the first (default: 8)")
    add("--seed", type=_whole(0), default=0, metavar="N")

    trials = parser.add_argument_group("trials")
    add = trials.add_argument
    add("--val", type=Path, nargs="+", default=[], metavar="DATA", help="default: a sixth of DATA")
    add("--extra", type=Path, nargs="+", default=[], metavar="DATA", help="close-ups, shown less")
    add("--config", type=Path, metavar="TOML", help="the settings that are not searched")
    add("--trial-steps", type=_whole(1), metavar="N", help="default: 150; classifier 1000")
    add("--trial-photos", type=_whole(1), metavar="N", help="default: 400; classifier 2000")
    add("--trial-val-photos", type=_whole(1), metavar="N", help="default: 60; classifier 500")
    add("--trial-time", type=_duration, default=3600, metavar="1h", help="a longer one has hung")
    add_start_arguments(parser)

    add = parser.add_argument_group("machines").add_argument
    add("--workers", type=_whole(1), metavar="N", help="default: one for each GPU, or else core")
    add("--threads", type=_whole(1), metavar="N", help="cores for each worker")
    add("--ray", metavar="ADDRESS", help="run the trials on this Ray cluster")
    add("--storage", metavar="URL", help="an Optuna database (default: SQLite in DIR)")
    add_data_arguments(parser)


def run(options: Namespace) -> None:
    print(json.dumps(import_module("idrl.optimize.request").search(options)))


def _duration(text: str) -> float:
    if not (found := re.fullmatch(r"(\d+\.?\d*) ?([smhd])", text)) or not float(found[1]):
        raise ArgumentTypeError(f"{text!r} is not a time such as 90s, 30m or 8h")
    return float(found[1]) * _SECONDS[found[2]]


def _whole(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= _MOST:
            raise ArgumentTypeError(f"{text!r} is not a whole number from {least} to {_MOST}")
        return int(text)

    return parse
