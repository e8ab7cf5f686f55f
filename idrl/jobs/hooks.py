"""Tells a command or a web address of an event. A failure is logged, and the watch goes on."""

import json
import logging
import shlex
import shutil
import string
import subprocess
import sys
from collections.abc import Callable, Mapping
from http.client import HTTPException
from urllib.parse import quote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from idrl.core.errors import ErrorCode, IdrlError

log = logging.getLogger(__name__)

type Hook = Callable[[Mapping[str, object]], None]

_COMMAND_SECONDS, _WEB_SECONDS = 30, 5


class _NoRedirects(HTTPRedirectHandler):
    """urllib would follow one with a GET, which drops the event and looks like success."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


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
    try:
        parts = urlsplit(address)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in {"http", "https"} or not parts.hostname or "@" in parts.netloc:
        raise IdrlError(ErrorCode.BAD_OPTION, "--webhook takes http(s)://HOST/PATH, with no user")
    path, query = (quote(part, string.punctuation) for part in (parts.path, parts.query))
    address = parts._replace(path=path, query=query, fragment="").geturl()
    opener = build_opener(_NoRedirects)

    def call(event: Mapping[str, object]) -> None:
        post = Request(address, json.dumps(event).encode(), {"Content-Type": "application/json"})
        try:
            opener.open(post, timeout=_WEB_SECONDS).close()
        except (OSError, HTTPException, UnicodeError) as error:
            log.warning(
                "idrl: --webhook failed: %s", getattr(error, "reason", type(error).__name__)
            )

    return call
