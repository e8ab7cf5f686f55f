"""What passed on the belt, interval by interval."""

from collections import Counter
from collections.abc import Iterator


class Composition:
    def __init__(self, interval: float) -> None:
        self._interval, self._number, self._time = interval, 0, 0.0
        self._frames, self._counts, self._areas = 0, Counter[str](), Counter[str]()

    def advance(self, time: float) -> Iterator[dict[str, object]]:
        """Takes a frame's time, and gives the intervals that it ends, even those with no frame."""
        while time >= (end := (self._number + 1) * self._interval) - 1e-6:
            self._time = end
            yield self.close()
        self._time, self._frames = time, self._frames + 1

    def add(self, label: str, area: int) -> None:
        self._counts[label] += 1
        self._areas[label] += area

    def close(self) -> dict[str, object]:
        line: dict[str, object] = {
            "event": "composition",
            "start": round(self._number * self._interval, 3),
            "end": round(self._time, 3),
            "frames": self._frames,
            "counts": dict(self._counts.most_common()),
            "areas": dict(self._areas.most_common()),
        }
        self._number, self._frames = self._number + 1, 0
        self._counts, self._areas = Counter(), Counter()
        return line
