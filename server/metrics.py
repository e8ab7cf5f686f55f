"""What the server counts, for Prometheus."""

from collections.abc import Iterable, Sequence
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from idrl.core.result import Verdict, WasteObject

_SECONDS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60


class Metrics:
    def __init__(self, labels: Sequence[str]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        counter = partial(Counter, namespace="idrl", registry=registry)
        gauge = partial(Gauge, namespace="idrl", registry=registry)
        timer = partial(Histogram, namespace="idrl", registry=registry, buckets=_SECONDS)
        self.requests = counter("requests", "Requests answered", ["route", "status"])
        self.request_seconds = timer("request_seconds", "Time to a 200", ["route"])
        self.stage_seconds = timer("stage_seconds", "A request's time in each stage", ["stage"])
        self.waiting = gauge("queue_waiting", "Requests that wait for a worker")
        self.running = gauge("queue_running", "Requests that a worker has")
        self.upload_bytes = gauge("upload_bytes", "Bytes of uploads held")
        self._photos = counter("photos", "Photos answered")
        self._objects = counter("objects", "Objects returned", ["label", "needs_review"])
        for label in labels:  # a rate needs its series to start at zero
            self._objects.labels(label, "false")
            self._objects.labels(label, "true")

    def count_photo(self, objects: Iterable[WasteObject | Verdict]) -> None:
        self._photos.inc()
        for found in objects:
            self._objects.labels(found.label, str(found.needs_review).lower()).inc()
