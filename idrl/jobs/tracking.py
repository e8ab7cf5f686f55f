"""Gives each object one track. ByteTrack joins detections; patches carry boxes between them."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from supervision import Detections
from trackers import ByteTrackTracker

from idrl.core.arrays import Box, Floats
from idrl.core.counting_line import Point
from idrl.core.masks import Mask
from idrl.inference.cascade import View
from idrl.inference.detector import Detection
from idrl.io.photos import read_photo
from idrl.io.video import Frame
from idrl.jobs.patches import Patch, Pyramid

VOTES = 3
_PATIENCE = 3
"""Seconds for which an object is followed by its pixels alone."""

_TOP_SPEED = 1.2
"""Picture lengths a second by which an object may differ from its last speed."""

_NO_ID = -1


class Track:
    def __init__(self, frame: Frame, pyramid: Pyramid, detection: Detection) -> None:
        self.sightings, self.score = 0, 0.0
        self.travel: Floats = np.zeros(2)
        """How far its pixels have moved. Unlike the box, it does not jump with the outline."""

        self._trail = deque([(frame.time, self.travel)])
        self._detected = deque[tuple[float, Floats]](maxlen=2)
        self._views: list[tuple[float, int, View]] = []
        self.sight(frame, pyramid, detection)

    @property
    def box(self) -> Box:
        x0, y0, x1, y1 = self._mask.box
        dx, dy = self._shift.tolist()
        return x0 + dx, y0 + dy, x1 + dx, y1 + dy

    @property
    def centre(self) -> Point:
        x0, y0, x1, y1 = self.box
        return (x0 + x1) / 2, (y0 + y1) / 2

    @property
    def area(self) -> int:
        return self._mask.area

    @property
    def mask(self) -> Mask:
        """Where it lies now, as far as that is in the picture."""
        (x, y, _, _), (width, height) = map(round, self.box), self._mask.size
        window = self._mask.window()[
            max(-y, 0) : max(height - y, 0), max(-x, 0) : max(width - x, 0)
        ]
        return Mask.from_bitmap(window, self._mask.size, max(x, 0), max(y, 0))

    @property
    def velocity(self) -> Floats:
        """Pixels a second, over the last half second."""
        return _velocity(self._trail)

    @property
    def pace(self) -> Floats:
        """The same between its last two detections, whatever its pixels did."""
        return _velocity(self._detected)

    @property
    def views(self) -> list[View]:
        """Its best few sightings: whole in the picture if it can be, and scored highest."""
        return [view for _, _, view in self._views]

    def sight(self, frame: Frame, pyramid: Pyramid, detection: Detection) -> None:
        self._mask, self._patch = detection.mask, Patch(pyramid, detection.mask)
        self._shift: Floats = np.zeros(2)
        self.located = frame.time
        self._detected.append((frame.time, np.array(self.centre)))
        self.sightings, self.score = self.sightings + 1, max(self.score, detection.score)

        (x0, y0, x1, y1), (width, height) = detection.mask.box, frame.size
        worth = detection.score + (min(x0, y0, width - x1, height - y1) > 2)
        if len(self._views) < VOTES or worth > self._views[0][0]:
            extra = max(x1 - x0, y1 - y0) // 2  # any classifier's margin, without the whole frame
            x, y = max(x0 - extra, 0), max(y0 - extra, 0)
            photo = read_photo(frame.pixels[y : y1 + extra, x : x1 + extra].copy())
            view = photo, (x0 - x, y0 - y, x1 - x, y1 - y)
            self._views = sorted([*self._views, (worth, self.sightings, view)])[-VOTES:]

    def follow(self, frame: Frame, pyramid: Pyramid) -> None:
        if frame.time - self._detected[-1][0] > _PATIENCE:
            return
        elapsed = frame.time - self.located
        expected = self._shift + self.velocity * elapsed
        shift = self._patch.find(pyramid, expected, _reach(frame, elapsed))
        if shift is not None:
            self.travel = self.travel + shift - self._shift
            self._shift, self.located = shift, frame.time
            self._trail.append((frame.time, self.travel))
            while len(self._trail) > 2 and frame.time - self._trail[0][0] > 0.5:
                self._trail.popleft()


class Tracker:
    """Small objects move by more than their length between detections, so ByteTrack alone would
    lose them. It is therefore told in every frame where their patches have gone."""

    def __init__(self, frame_rate: float, least: float) -> None:
        """A detection that scores under `least` can go on with a track, but not start one."""
        self._frame_rate, self._least = frame_rate, least
        self._bytetrack = ByteTrackTracker(
            frame_rate=frame_rate,
            track_activation_threshold=least,
            high_conf_det_threshold=1e-6,  # any detection; a patch's box scores 0
            minimum_consecutive_frames=1,
            minimum_iou_threshold=0.15,
        )
        self._known: dict[int, Track] = {}
        self._new: list[Track] = []
        """ByteTrack gives a track its id only in the frame after its first."""

    def step(self, frame: Frame, detections: Sequence[Detection] | None) -> list[Track]:
        """Every track that is alive. `detections` is None if the detector did not see the frame."""
        pyramid, new, self._new = Pyramid(frame.pixels), self._new, []
        for track in *self._known.values(), *new:
            track.follow(frame, pyramid)

        if detections is None:
            found = [t for t in (*self._known.values(), *new) if t.located == frame.time]
            ids = self._associate(frame, [track.box for track in found], [0] * len(found))
            for number, track in zip(ids, found, strict=True):
                if number != _NO_ID and track in new:
                    self._known.setdefault(number, track)
        else:
            boxes, scores = [d.mask.box for d in detections], [d.score for d in detections]
            ids = self._associate(frame, boxes, scores)
            for number, detection in zip(ids, detections, strict=True):
                if number in self._known:
                    self._known[number].sight(frame, pyramid, detection)
                elif number != _NO_ID:
                    self._known[number] = Track(frame, pyramid, detection)
                elif detection.score >= self._least:
                    self._new.append(Track(frame, pyramid, detection))

        alive = np.asarray(self._bytetrack.tracked_objects.tracker_id).tolist()
        self._known = {number: self._known[number] for number in alive if number in self._known}
        return [*self._known.values(), *self._new]

    def _associate(self, frame: Frame, boxes: Sequence[Box], scores: Sequence[float]) -> list[int]:
        padding = _reach(frame, 1 / self._frame_rate) / 2  # a thin box must meet its successor
        given = Detections(
            np.reshape(boxes, (-1, 4)) + np.array([-1, -1, 1, 1]) * padding,
            confidence=np.array(scores, float),
            class_id=np.arange(len(boxes)),  # which ByteTrack ignores, and shuffles along
        )
        tracked = self._bytetrack.update(given, timestamp=frame.time)
        order = np.argsort(np.asarray(tracked.class_id))
        ids: list[int] = np.asarray(tracked.tracker_id)[order].tolist()
        return ids


def _velocity(trail: Sequence[tuple[float, Floats]]) -> Floats:
    (then, start), (now, end) = trail[0], trail[-1]
    return (end - start) / max(now - then, 1e-9)


def _reach(frame: Frame, seconds: float) -> float:
    """Pixels within which an object is looked for. It is capped, as its cost is its square."""
    return _TOP_SPEED * max(frame.size) * min(seconds, 0.15)
