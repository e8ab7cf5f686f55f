"""Tells a command or a web address of an event. A failure is logged, and the watch goes on."""

import json
import logging
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from http.client import HTTPException
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from idrl.core.errors import ErrorCode, IdrlError

log = logging.getLogger(__name__)

type Hook = Callable[[Mapping[str, object]], None]

_COMMAND_SECONDS, _WEB_SECONDS = 30, 5


def command_hook(command: str) -> Hook:
    """The bin is its last argument, and the event its input. No shell reads either."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise IdrlError(ErrorCode.BAD_OPTION, f"--run: {error}") from error
    if not (words and shutil.which(words[0])):
        raise IdrlError(ErrorCode.BAD_OPTION, f"--run names no program: {command!r}")

    def call(event: Mapping[str, object]) -> None:
        arguments, line = [*words, str(event["bin"])], json.dumps(event).encode()
        try:
            subprocess.run(
                arguments, input=line, stdout=sys.stderr, timeout=_COMMAND_SECONDS, check=True
            )
        except (OSError, subprocess.SubprocessError) as error:
            log.warning("idrl: --run failed: %s", error)

    return call


def web_hook(address: str) -> Hook:
    """The event is posted as JSON. The address may hold a secret, so it is never logged."""
    parts = urlsplit(address)
    if parts.scheme not in {"http", "https"} or not parts.hostname or "@" in parts.netloc:
        raise IdrlError(ErrorCode.BAD_OPTION, "--webhook takes http(s)://HOST/PATH, with no user")

    def call(event: Mapping[str, object]) -> None:
        post = Request(address, json.dumps(event).encode(), {"Content-Type": "application/json"})
        try:
            urlopen(post, timeout=_WEB_SECONDS).close()
        except (OSError, HTTPException) as error:
            log.warning(
                "idrl: --webhook failed: %s", getattr(error, "reason", type(error).__name__)
            )

    return call
