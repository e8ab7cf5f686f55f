"""Parses the command line, runs the command, and turns every failure into one line and a status."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from idrl.cli.arguments import Status
from idrl.core.errors import ErrorCode, IdrlError

_COMMANDS = (
    "predict",
    "classify",
    "report",
    "count",
    "which",
    "watch",
    "serve",
    "train",
    "label",
    "export",
    "eval",
    "search",
)
_EXTRAS = {
    "train": "cv2 huggingface_hub onnx onnx_ir onnxscript safetensors timm torch torchvision"
    " transformers",
    "search": "mealpy optuna",
    "report": "jinja2 matplotlib pyarrow",
    "ray": "ray",
    "video": "av scipy supervision trackers",
}


def main(arguments: Sequence[str] | None = None) -> int:
    log = logging.getLogger("idrl")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        options = build_parser().parse_args(arguments)
        if "runtime" in options:
            _skip_what_inference_never_uses()
        return int(options.run(options) or Status.DONE)
    except IdrlError as error:
        log.error("idrl: %s", error)
        wrong_call = error.code in {ErrorCode.BAD_OPTION, ErrorCode.NOT_FOUND}
        missing = isinstance(error.__cause__, FileNotFoundError)
        return Status.WRONG_CALL if wrong_call or missing else Status.ABORTED
    except ModuleNotFoundError as error:
        if not (extras := [name for name, held in _EXTRAS.items() if error.name in held.split()]):
            raise
        advice = f"in the checkout, run: pip install '.[{extras[0]}]'"
        advice += " (with Python 3.14)" * (error.name == "ray")
        log.error("idrl: this needs the %s extra; %s", extras[0], advice)
    except BrokenPipeError:  # the reader has what it wanted, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        named = f"cannot use {error.filename}: {error.strerror}"
        log.error("idrl: %s", named if error.filename else error)
    except KeyboardInterrupt:
        log.error("idrl: interrupted")
    return Status.ABORTED


def _skip_what_inference_never_uses() -> None:
    """The process is ours, and these take a tenth of its start."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's others would spin
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would search every package
    # OpenVINO imports its model converter if it can, and does without it otherwise.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """One line. The usage that argparse would put first hides it."""
        self.exit(Status.WRONG_CALL, f"{self.prog}: {message}; see --help\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="idrl",
        description="Find each piece of waste in a photo, outline it and name its material.",
        epilog="example: idrl predict street.jpg",
        suggest_on_error=True,
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        import_module(f"idrl.cli.{name}").add_to(commands)
    return parser
