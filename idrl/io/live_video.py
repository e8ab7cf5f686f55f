"""Reads a live source in a thread of its own, so that a slow reader loses frames and not time."""

import logging
import threading
import time
from collections import deque
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import replace

from idrl.core.errors import IdrlError
from idrl.io.video import Frame, Video

log = logging.getLogger(__name__)

_BACKLOG_SECONDS = 1
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5


class LiveFeed:
    """Holds the last second of frames, and reconnects for as long as it is read."""

    def __init__(self, video: Video) -> None:
        self._video = video
        self._backlog = deque[Frame]()
        self._changed, self._stop = threading.Condition(), threading.Event()
        self._error: Exception | None = None
        self._dropped = 0

    def runs(
        self, frames: Generator[Frame], period: float, stop: threading.Event
    ) -> Generator[list[Frame]]:
        """All the frames that wait, each time they reach `period` past the last run's end."""
        reader = threading.Thread(target=self._read, args=[frames], daemon=True)
        reader.start()
        due = 0.0
        try:
            while not stop.is_set():
                if run := self._take(due):
                    due = run[-1].time + period
                    yield run
        finally:
            self._stop.set()
            reader.join(1)
            if self._dropped:
                log.warning("%d frames were dropped to keep up", self._dropped)

    def _take(self, due: float) -> list[Frame]:
        with self._changed:
            self._changed.wait_for(lambda: self._backlog and self._backlog[-1].time >= due, 1)
            if self._error:
                raise self._error
            frames = list(self._backlog)
            self._backlog.clear()
        return frames

    def _read(self, first: Generator[Frame]) -> None:
        try:
            for frame in self._endless(first):
                with self._changed:
                    self._backlog.append(frame)
                    while self._is_overfull():
                        self._backlog.popleft()
                        self._dropped += 1
                    self._changed.notify()
        except Exception as error:
            self._error = error

    def _is_overfull(self) -> bool:
        """By count, and by time too, since the stated rate may be far above the true one."""
        span = self._backlog[-1].time - self._backlog[0].time
        most = max(round(_BACKLOG_SECONDS * self._video.rate), 1)
        return span > _BACKLOG_SECONDS or len(self._backlog) > most

    def _endless(self, frames: Generator[Frame] | None) -> Generator[Frame]:
        """Time goes on across a break, by the length of the break."""
        start, latest, latest_at, pause = 0.0, 0.0, time.monotonic(), _FIRST_PAUSE
        while not self._stop.is_set():
            if frames:
                with closing(frames):
                    for frame in frames:
                        if self._stop.is_set():
                            return
                        latest, latest_at = start + frame.time, time.monotonic()
                        pause = _FIRST_PAUSE
                        yield replace(frame, time=latest)
                log.warning("lost %s; reconnecting", self._video.name)
            frames = None
            if not self._stop.wait(pause):
                with suppress(IdrlError):
                    frames = self._video.open()
                    start = latest + time.monotonic() - latest_at
                    log.warning("%s is back after %.1f s", self._video.name, start - latest)
            pause = min(2 * pause, _LONGEST_PAUSE)
