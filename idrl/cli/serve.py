"""`idrl serve`: the HTTP API and the page."""

from argparse import SUPPRESS, Namespace
from dataclasses import fields
from importlib import import_module
from pathlib import Path

from idrl.cli.arguments import (
    Commands,
    add_command,
    add_model_arguments,
    add_scheme_argument,
    load_pipeline,
)


def add_to(commands: Commands) -> None:
    summary = "Serve the HTTP API, and a page to drop photos on."
    parser = add_command(commands, "serve", run, summary, "idrl serve --port 8080")
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")

    keys = "API keys come from IDRL_API_KEYS, separated by commas."
    add = parser.add_argument_group("access", keys, argument_default=SUPPRESS).add_argument
    add("--public", action="store_true", help="listen beyond loopback with no key")
    add("--allow-host", action="append", metavar="NAME", help="with no key, a name to answer to")
    add("--allow-origin", action="append", metavar="URL", help="a site whose pages may call")
    add("--rate-limit", metavar="RATE", help="requests for each key (default: 600/minute)")

    add = parser.add_argument_group("load", argument_default=SUPPRESS).add_argument
    add("--streams", type=int, metavar="N", help="inferences at once (default: one per 4 cores)")
    add("--queue", type=int, metavar="N", help="requests that may wait (default: 32)")
    add("--deadline", type=float, metavar="S", help="seconds for a request (default: 60)")
    add("--stuck-after", type=float, metavar="S", help="seconds for one step of it (default: 60)")

    review = "Reviewing them takes the key in IDRL_REVIEW_KEY."
    add = parser.add_argument_group("corrections", review, argument_default=SUPPRESS).add_argument
    add("--feedback", type=Path, metavar="FILE", help="keep corrections in this SQLite file")
    add("--feedback-limit", type=int, metavar="N", help="the most it holds (default: 10000)")
    add_scheme_argument(parser)
    add_model_arguments(parser)


def run(options: Namespace) -> None:
    server = import_module("idrl.server")
    given = vars(options).keys() & {field.name for field in fields(server.Settings)}
    settings = server.Settings(**{name: getattr(options, name) for name in given})
    server.serve(load_pipeline(options), options.host, options.port, settings)
