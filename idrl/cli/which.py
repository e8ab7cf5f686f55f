"""`idrl which`: a JSON line for each item's name, with its bin."""

import json
from argparse import Namespace

from idrl.cli.arguments import Commands, add_command, add_scheme_argument


def add_to(commands: Commands) -> None:
    summary = "Say which bin an item goes in."
    parser = add_command(commands, "which", run, summary, 'idrl which "greasy pizza box"')
    parser.add_argument("queries", nargs="+", metavar="TEXT", help="each in its own quotes")
    add_scheme_argument(parser, default="recycling")


def run(options: Namespace) -> None:
    from idrl.bins.scheme import Scheme
    from idrl.inference.sentences import load_lookup

    lookup = load_lookup(Scheme.read(options.scheme))
    for answer in [lookup.which(query) for query in options.queries]:
        print(json.dumps(answer))
