"""`idrl serve`: the HTTP API and the page."""

from argparse import Namespace
from contextlib import suppress
from importlib import import_module

from idrl.cli.arguments import Commands, add_command, add_model_arguments, load_pipeline


def add_to(commands: Commands) -> None:
    summary = "Serve the HTTP API, and a page to drop photos on."
    parser = add_command(commands, "serve", run, summary, "idrl serve --port 8080")
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
    add_model_arguments(parser)


def run(options: Namespace) -> None:
    pipeline = load_pipeline(options)
    with suppress(KeyboardInterrupt):  # Ctrl-C is how a server is meant to end
        import_module("idrl.server").serve(pipeline, options.host, options.port)
