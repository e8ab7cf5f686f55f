"""What a job does with one photo, in the driver or in a worker on another machine."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PIL import Image

from idrl.bins.scheme import Scheme
from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.options import Options, Runtime
from idrl.core.result import ResultJson
from idrl.inference.ignored_region import IgnoredRegion
from idrl.inference.lookahead import spread
from idrl.inference.pipeline import Pipeline
from idrl.io.captures import read_capture
from idrl.io.job_folder import JobFacts, Record
from idrl.io.photos import Limits, Photo, read_photo
from idrl.io.stores import Folder, Stamp, Store, digest

type Task = tuple[str, Stamp]


@dataclass(frozen=True)
class Analysis:
    """A pipeline, and what is asked of it."""

    pipeline: Pipeline
    options: Options
    ignored: IgnoredRegion | None = None

    def __post_init__(self) -> None:
        self.pipeline.wanted_labels(self.options)  # a wrong call, not a failure of each photo

    @property
    def settings(self) -> dict[str, object]:
        """All that shapes a result. The limits do not: raising one lets failed photos in."""
        manifest = self.pipeline.manifest
        graphs = sorted(sha for name, sha in manifest.files.items() if name.endswith(".onnx"))
        crop, pixels = manifest.classifier, manifest.detector.pixels
        model = repr((graphs, manifest.labels, pixels, crop.side, crop.margin))
        return {
            "model": f"{manifest.name} {digest(model.encode())[:16]}",
            "min_detection": self.pipeline.threshold(self.options),
            "min_confidence": self.options.min_confidence,
            "labels": sorted(set(self.pipeline.wanted_labels(self.options))),
            "profile": self.options.profile,
            "mask": self.options.mask,
            "ignore": self.ignored and self.ignored.fingerprint,
            "scheme": self.pipeline.scheme and self.pipeline.scheme.fingerprint,
        }

    def facts(self, store: Store, photos: int) -> JobFacts:
        model, wanted = self.pipeline.manifest, self.pipeline.wanted_labels(self.options)
        labels = [label for label in model.labels if label in wanted]
        least = self.pipeline.threshold(self.options), self.options.min_confidence
        return JobFacts(store.address, photos, model.name, labels, *least)

    def result(self, source: Path | Photo) -> ResultJson:
        result = self.pipeline.predict(source, **vars(self.options))
        return (self.ignored.clear(result) if self.ignored else result).to_dict()

    def record(self, store: Store, task: Task) -> Record:
        """Whatever goes wrong with the photo becomes its error, so that it cannot block the job."""
        name, stamp = task
        try:
            self.pipeline.limits.check_bytes(stamp.size)
            content = store.read(name)
            result = self.result(read_photo(content, self.pipeline.limits, name))
            capture = read_capture(content)
        except IdrlError as error:
            if error.code is ErrorCode.BAD_MODEL:
                raise
            return error.to_dict(name)
        except Exception as error:
            return failure(name, f"{type(error).__name__}: {error}")
        file = stamp._asdict() | {"sha256": digest(content), "exif": list(capture)}
        return {**result, "time": capture.get("time"), "place": capture.get("place"), "file": file}


def failure(name: str, reason: str) -> Record:
    return IdrlError(ErrorCode.INTERNAL, reason).to_dict(name)


@dataclass(frozen=True)
class Fleet:
    """A Ray cluster, and how its workers load the driver's model."""

    address: str
    model: Path | None = None
    runtime: Runtime = "auto"

    def start(self, analysis: Analysis, store: Store) -> Callable[[int], Callable[[Task], Record]]:
        """What each worker runs first. It holds no pipeline, which could not be sent."""
        here = replace(self, model=self.model and self.model.absolute())
        limits, options, ignored = analysis.pipeline.limits, analysis.options, analysis.ignored
        scheme = analysis.pipeline.scheme
        return partial(here._load, store, limits, scheme, options, ignored, analysis.settings)

    def _load(
        self,
        store: Store,
        limits: Limits,
        scheme: Scheme | None,
        options: Options,
        ignored: IgnoredRegion | None,
        settings: dict[str, object],
        _worker: int,
    ) -> Callable[[Task], Record]:
        if isinstance(store, Folder) and not store.root.is_dir():
            raise IdrlError(ErrorCode.NOT_FOUND, f"it cannot see {store.root}; mount it there")
        Image.MAX_IMAGE_PIXELS = None  # the process is ours, and `limits` is its one limit
        pipeline = Pipeline.load(self.model, runtime=self.runtime, limits=limits, scheme=scheme)
        # A stream for each of the node's cores leaves this worker the one core that is its share.
        analysis = Analysis(spread(pipeline), options, ignored)
        if analysis.settings != settings:
            raise IdrlError(ErrorCode.BAD_MODEL, "it has another model; install the same idrl")
        return partial(analysis.record, store)
