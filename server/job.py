"""One request's work, on a worker thread."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from starlette.requests import ClientDisconnect

from idrl.core.options import Options
from idrl.core.result import Classification, Result
from idrl.inference.network import Network
from idrl.inference.pipeline import Pipeline
from idrl.io.photos import Photo, read_header, read_photo
from idrl.reports.overlay import overlay_jpeg

from .admission import PixelRoom
from .memory import Footprint
from .metrics import Metrics
from .uploads import Upload


class Job:
    """A thread cannot be stopped, so an abandoned job ends itself before its next step."""

    def __init__(self, pipeline: Pipeline, pixels: PixelRoom, metrics: Metrics) -> None:
        self._pipeline, self._pixels, self._metrics = pipeline, pixels, metrics
        self.footprint = Footprint(pipeline.manifest.detector.pixels)
        self.abandoned = False
        self.last_step = time.monotonic()
        self.seconds: defaultdict[str, float] = defaultdict(float)
        """By stage. Each lap goes to one stage, so they add up to the request's time."""

    def lap(self, stage: str) -> None:
        now = time.monotonic()
        self.seconds[stage] += now - self.last_step
        self.last_step = now

    def detect[T](self, upload: Upload, options: Options, write: Callable[[Result], T]) -> T:
        """`write` runs once the photo is freed, but in its room: polygons take as much memory."""
        with self.room_for(upload) as read:
            return write(self._predict(read(), options))

    def overlay(self, upload: Upload, options: Options) -> bytes:
        with self.room_for(upload) as read:
            return overlay_jpeg(photo := read(), self._predict(photo, options).objects)

    def classify(self, upload: Upload) -> Classification:
        with self.room_for(upload) as read:
            answer = self._watched().classify(read())
        self._metrics.count_photo([answer])
        return answer

    def _predict(self, photo: Photo, options: Options) -> Result:
        result = self._watched().predict(photo, **vars(options))
        self.lap("pixels")
        self._metrics.count_photo(result.objects)
        return result

    @contextmanager
    def room_for(self, upload: Upload) -> Iterator[Callable[[], Photo]]:
        """Waits until the pixels that the header states fit, and gives what decodes them."""
        content, limits = upload.content(), self._pipeline.limits
        if isinstance(content, bytes):
            width, height = read_header(content, limits).size
        else:
            height, width, _ = content.shape
        self._step("parse")
        with self._pixels.claim(width * height, partial(self._step, "queue")):
            self._step("queue")
            yield partial(read_photo, content, limits, upload.name)
        self.lap("encode")

    def _watched(self) -> Pipeline:
        plain = self._pipeline
        networks = {name: partial(self._call, name, each) for name, each in plain.networks.items()}
        return Pipeline(plain.manifest, networks, plain.limits, plain.scheme)

    def _call(self, name: str, network: Network, /, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        self._step("pixels")
        self.footprint.note_call(network, inputs)
        outputs = network(**inputs)
        self._step(name)
        return outputs

    def _step(self, finished: str) -> None:
        self.lap(finished)
        if self.abandoned:
            raise ClientDisconnect
