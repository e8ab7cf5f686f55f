"""Writes the process's log to stderr as JSON lines, without ever making the server wait."""

import logging
import os
import threading
from contextlib import suppress
from queue import Full, Queue

from pythonjsonlogger.json import JsonFormatter

_BACKLOG = 4096


class _BackgroundHandler(logging.Handler):
    """Drops lines while nobody reads stderr. A full pipe would otherwise stop every request."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: Queue[bytes | threading.Event] = Queue(_BACKLOG)
        threading.Thread(target=self._write, name="idrl-log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(Full):
            self._lines.put_nowait(f"{self.format(record)}\n".encode())

    def flush(self) -> None:
        with suppress(Full):
            self._lines.put_nowait(written := threading.Event())
            written.wait(1)

    def _write(self) -> None:
        while True:
            if isinstance(line := self._lines.get(), threading.Event):
                line.set()
            else:
                with suppress(OSError):
                    os.write(2, line)  # sys.stderr has a lock that the interpreter needs to exit


def log_as_json() -> None:
    handler = _BackgroundHandler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(JsonFormatter([*names, "message"], rename_fields=names, timestamp="time"))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    ours = logging.getLogger("idrl")
    ours.handlers, ours.propagate = [], True
    ours.setLevel(logging.INFO)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes broken uploads
