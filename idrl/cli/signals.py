"""Turns the signals that end a process into a request to stop."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event


@contextmanager
def stop_signals() -> Iterator[Event]:
    """Ctrl-C and SIGTERM are how a live job ends, so they must leave it time to finish."""
    stop = Event()
    names = signal.SIGINT, signal.SIGTERM
    before = {name: signal.signal(name, lambda *_: stop.set()) for name in names}
    try:
        yield stop
    finally:
        for name, handler in before.items():
            signal.signal(name, handler)
