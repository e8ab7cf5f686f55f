"""Bounds what the server holds at once: requests, bytes of uploads and decoded pixels."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from idrl.core.errors import ErrorCode, IdrlError


@dataclass
class Room:
    """An amount that requests share on the event loop. Who finds too little left is refused."""

    what: str
    size: float
    held: int = 0

    def check(self, amount: int, share: float = 1) -> None:
        """`share` is how full this caller may make the room."""
        if self.held + amount > max(self.size * share, 1):
            raise IdrlError(
                ErrorCode.OVERLOADED, f"the server has no room for more {self.what}; try again"
            )

    @contextmanager
    def claim(self, share: float = 1) -> Iterator[Callable[[int], None]]:
        """Gives a function that takes more. All of it is given back at the end."""
        mine = 0

        def take(amount: int) -> None:
            nonlocal mine
            self.check(amount, share)
            mine += amount
            self.held += amount

        try:
            yield take
        finally:
            self.held -= mine


class PixelRoom:
    """The pixels that workers may have decoded. They wait in order; a larger photo runs alone."""

    def __init__(self, pixels: int) -> None:
        self._size, self._held = pixels, 0
        self._line: deque[object] = deque()
        self._changed = threading.Condition()

    @contextmanager
    def claim(self, pixels: int, while_waiting: Callable[[], None]) -> Iterator[None]:
        """`while_waiting` is called now and then, and gives up the wait by raising."""
        pixels, ticket = min(pixels, self._size), object()
        with self._changed:
            self._line.append(ticket)
            try:
                while self._line[0] is not ticket or self._held + pixels > self._size:
                    while_waiting()
                    self._changed.wait(0.1)
                self._held += pixels
            finally:
                self._line.remove(ticket)
                self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._held -= pixels
                self._changed.notify_all()
