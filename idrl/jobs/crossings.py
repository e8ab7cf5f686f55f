"""Decides when a track has crossed the line, so that each object does so once."""

from collections.abc import Sequence
from dataclasses import dataclass

from idrl.core.counting_line import CountingLine, Point
from idrl.io.video import Frame
from idrl.jobs.tracking import Track

_SIGHTINGS = 2
_CLEARANCE = 0.015
"""Of the picture's length. Jitter stays within it."""


@dataclass(frozen=True)
class Crossing:
    track: Track
    time: float
    position: Point


@dataclass
class _Passage:
    centre: Point
    time: float
    approach: float | None = None
    """The track's travel across the line's direction when it was first clear of the line."""

    crossing: Crossing | None = None
    counted: bool | None = None
    """None until that is decided."""


class Crossings:
    """A track must have been clear of the line and have moved to it. So neither what lies on the
    line and jitters, nor a fixture whose outline flickers, nor a track that is found anew there
    is counted."""

    def __init__(self, line: CountingLine) -> None:
        self._line = line
        self._passages: dict[Track, _Passage] = {}

    def step(self, frame: Frame, tracks: Sequence[Track]) -> list[Crossing]:
        """The crossings that have become certain in this frame."""
        self._passages = {
            track: self._passages.get(track) or _Passage(track.centre, track.located)
            for track in tracks
        }
        certain = []
        for track, passage in self._passages.items():
            if not passage.crossing:
                self._advance(track, passage, _CLEARANCE * max(frame.size))
            if passage.crossing and passage.counted is None and track.sightings >= _SIGHTINGS:
                passage.counted = not self._repeats(track)
                certain += [passage.crossing] * passage.counted
        return certain

    def _advance(self, track: Track, passage: _Passage, clearance: float) -> None:
        travel, centre = self._line.across(*track.travel), track.centre
        share = self._line.crossing(passage.centre, centre)
        if passage.approach is None:
            if abs(self._line.offset(centre)) >= clearance:
                passage.approach = travel
        elif share is not None and abs(travel - passage.approach) >= clearance / 2:
            x, y = (a + share * (b - a) for a, b in zip(passage.centre, centre, strict=True))
            time = passage.time + share * (track.located - passage.time)
            passage.crossing = Crossing(track, time, (x, y))
        passage.centre, passage.time = centre, track.located

    def _repeats(self, track: Track) -> bool:
        """Whether another track stands for the same object: one that has been counted, or a larger
        and surer one that will be. The detector can take a label or a lid for an object."""
        mask, velocity = track.mask, track.velocity
        for other, passage in self._passages.items():
            if other is track or track.located - other.located > 0.2 or passage.counted is False:
                continue
            due = passage.approach is not None and other.sightings >= _SIGHTINGS
            # A false alarm on the belt itself can cover an object too, but does not move with it.
            together = other.pace @ velocity >= velocity @ velocity / 4
            whole = together and other.area > track.area and other.score > track.score
            if passage.counted or (due and whole):
                theirs = other.mask
                if mask.overlap(theirs) > 0.6 * min(mask.area, theirs.area):
                    return True
        return False
