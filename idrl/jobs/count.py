"""The belt job: an event for each object that crosses the line, and the stream's composition."""

import math
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import astuple, dataclass
from itertools import chain
from pathlib import Path
from threading import Event
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from idrl.core.counting_line import CountingLine
from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.options import Options, chosen_labels
from idrl.inference.cascade import Cascade, Naming
from idrl.inference.detector import Detection
from idrl.inference.ignored_region import IgnoredRegion
from idrl.inference.lookahead import MAX_VIDEO_STREAMS, map_ahead
from idrl.inference.pipeline import Pipeline
from idrl.inference.profiles import search
from idrl.io.live_video import LiveFeed
from idrl.io.photos import read_photo
from idrl.io.video import Frame, Video
from idrl.jobs.composition import Composition
from idrl.jobs.crossings import Crossing, Crossings
from idrl.jobs.progress import progress
from idrl.jobs.tracking import Track, Tracker
from idrl.reports.annotated_video import AnnotatedVideo

FORMAT = 1

_FAINT_SHARE = 0.7
"""Of the threshold. Such a detection goes on with a track, but starts none."""

type Line = dict[str, Any]
type Seen = tuple[Frame, list[Detection] | None]


@dataclass(frozen=True)
class Belt:
    pipeline: Pipeline
    cascade: Cascade
    line: CountingLine
    options: Options
    ignored: IgnoredRegion | None = None
    rate: float = 3
    """Frames a second that the detector sees."""

    interval: float = 60
    """Seconds that each line of composition covers."""

    def __post_init__(self) -> None:
        chosen_labels(self.options.labels, self.cascade.labels)
        if not (1 <= self.rate < math.inf and 0.1 <= self.interval < math.inf):
            raise IdrlError(
                ErrorCode.BAD_OPTION, "--rate must be 1 or more, and --interval 0.1 or more"
            )

    def count(
        self, video: Video, annotated: Path | None = None, stop: Event | None = None
    ) -> Generator[Line]:
        """Lines of output, as they become known, until the video ends or `stop` is set."""
        if annotated and annotated.exists():
            raise IdrlError(ErrorCode.BAD_OPTION, f"{annotated} exists; name a new file")
        with ExitStack() as stack:
            seen = stack.enter_context(closing(self._watch(video, stop or Event())))
            if not (first := next(seen, None)):
                raise IdrlError(ErrorCode.BAD_DATA, f"{video.name} gave no frame")
            frame = first[0]
            self.line.require_within(frame.full_size)
            line = self.line.scaled(frame.size[0] / frame.full_size[0])
            drawing = None
            if annotated:
                drawing = AnnotatedVideo(annotated, frame.size, video.rate, line)
                stack.enter_context(drawing)
            yield {
                "event": "start",
                "format": FORMAT,
                "source": video.name,
                "model": self.pipeline.manifest.name,
                "width": frame.full_size[0],
                "height": frame.full_size[1],
                "line": list(astuple(self.line)),
            }
            yield from self._tally(chain([first], seen), video, line, drawing)

    def _tally(
        self, seen: Iterable[Seen], video: Video, line: CountingLine, drawing: AnnotatedVideo | None
    ) -> Iterator[Line]:
        tracker, crossings = Tracker(video.rate, self._least), Crossings(line)
        composition, counts = Composition(self.interval), Counter[str]()
        labels = WeakKeyDictionary[Track, str]()
        for frame, detections in seen:
            yield from composition.advance(frame.time)
            tracks = tracker.step(frame, detections)
            for crossing in crossings.step(frame, tracks):
                if naming := self._name(crossing.track):
                    labels[crossing.track] = label = naming.path[-1]
                    counts[label] += 1
                    event = _event(counts.total(), crossing, naming, frame, video.live)
                    if scheme := self.pipeline.scheme:
                        event["bin"] = scheme.bin_for(naming.path, naming.kind, naming.needs_review)
                    composition.add(label, event["area"])
                    yield event
            if drawing:
                boxes = [(t.box, labels.get(t)) for t in tracks if t.located == frame.time]
                drawing.add(frame, boxes, counts)
        yield composition.close()
        yield {"total": counts.total(), "counts": dict(counts.most_common())}

    @property
    def _least(self) -> float:
        return self.cascade.least_detection(self.pipeline.threshold(self.options))

    def _name(self, track: Track) -> Naming | None:
        least = self.pipeline.threshold(self.options), self.options.min_confidence
        naming = self.cascade.name(track.views, track.score, *least)
        wanted = chosen_labels(self.options.labels, self.cascade.labels)
        return naming if naming and set(naming.path) & set(wanted) else None

    def _watch(self, video: Video, stop: Event) -> Generator[Seen]:
        """Every frame, with its detections if the detector sees it."""
        frames = video.open()
        if video.live:
            runs = LiveFeed(video).runs(frames, 1 / self.rate, stop)
            detected = (self._detect(run) for run in runs)
        else:
            total = round(video.duration * video.rate) if video.duration else None
            runs = _runs(progress(frames, total, "frame"), 1 / self.rate, stop)
            detected = map_ahead(self._detect, runs, MAX_VIDEO_STREAMS)
        with closing(detected):
            yield from chain.from_iterable(detected)

    def _detect(self, run: list[Frame]) -> list[Seen]:
        """Looks at the last frame of the run."""
        photo, pixels = read_photo(run[-1].pixels), self.pipeline.manifest.detector.pixels
        faint = _FAINT_SHARE * self._least
        found = search(self.pipeline.detector, photo, self.options.profile, pixels, faint)
        if ignored := self.ignored:
            ignored.fitted(photo.size)  # a misfit is an error with no objects too
            found = [detection for detection in found if not ignored.covers(detection.mask)]
        return [*((frame, None) for frame in run[:-1]), (run[-1], found)]


def _runs(frames: Iterable[Frame], period: float, stop: Event) -> Generator[list[Frame]]:
    """Cuts after the first frame of each period, and after the last frame."""
    run, latest = [], -1
    for frame in frames:
        if stop.is_set():
            break
        run.append(frame)
        if (number := math.floor(frame.time / period + 1e-6)) > latest:
            yield run
            run, latest = [], number
    if run:
        yield run


def _event(number: int, crossing: Crossing, naming: Naming, frame: Frame, live: bool) -> Line:
    track, scale = crossing.track, frame.full_size[0] / frame.size[0]

    def full(values: Iterable[float]) -> list[float]:
        return [round(float(value) * scale, 1) for value in values]

    return {
        "event": "object",
        "id": number,
        "time": round(crossing.time, 3),
        "clock": round(frame.arrival + crossing.time - frame.time, 3) if live else None,
        "label": naming.path[-1],
        "path": list(naming.path),
        "confidence": round(naming.confidence, 4),
        "needs_review": naming.needs_review,
        "kind": naming.kind,
        "detection_confidence": round(track.score, 4),
        "position": full(crossing.position),
        "velocity": full(track.velocity),
        "box": full(np.add(track.box, [*np.subtract(crossing.position, track.centre)] * 2)),
        "area": round(track.area * scale**2),
    }
