"""Both stages, from a photo to a result."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Self

from idrl.bins.scheme import Scheme
from idrl.core.options import MaskFormat, Options, Profile, Runtime, chosen_labels
from idrl.core.result import Classification, Result, Verdict, WasteObject
from idrl.inference.classifier import Classifier
from idrl.inference.detector import WEAK_SCORE, Detection, Detector
from idrl.inference.model_folder import CLASSIFIER_GRAPHS, DETECTOR_GRAPHS, Manifest, ModelFolder
from idrl.inference.network import Network
from idrl.inference.profiles import OBJECT_CAPS, search
from idrl.inference.runtimes import CompiledNetwork, choose_runtime, compile_ahead
from idrl.io.photos import ImageSource, Limits, Photo, read_photo


class Pipeline:
    """Finds, outlines and names waste. One pipeline can be shared between threads."""

    def __init__(
        self,
        manifest: Manifest,
        networks: Mapping[str, Network],
        limits: Limits | None = None,
        scheme: Scheme | None = None,
    ) -> None:
        self.scheme = scheme
        self.manifest, self.networks, self.limits = manifest, networks, limits or Limits()
        self.detector = Detector(*(networks[name] for name in DETECTOR_GRAPHS))
        glance, closer = (networks[name] for name in CLASSIFIER_GRAPHS)
        crop = manifest.classifier
        self.classifier = Classifier(
            glance,
            closer,
            manifest.labels,
            crop.side,
            crop.margin,
            manifest.kinds,
            crop.waste_weight,
        )

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | None = None,
        *,
        runtime: Runtime = "auto",
        limits: Limits | None = None,
        scheme: Scheme | str | os.PathLike[str] | None = None,
    ) -> Self:
        """Opens a model folder, the shipped one by default, and checks its graphs' hashes."""
        folder = ModelFolder.open(Path(model) if model else None)
        networks = {}
        for name in *DETECTOR_GRAPHS, *CLASSIFIER_GRAPHS:
            engine = choose_runtime(runtime, folder.manifest.precision, name in CLASSIFIER_GRAPHS)
            networks[name] = engine(folder.graph(name))
        bins = scheme if scheme is None or isinstance(scheme, Scheme) else Scheme.read(scheme)
        return cls(folder.manifest, networks, limits, bins)

    def with_streams(self, streams: int) -> Self:
        """A pipeline that runs each graph for `streams` threads at once, sharing out the cores."""
        networks = {
            name: each.with_streams(streams) if isinstance(each, CompiledNetwork) else each
            for name, each in self.networks.items()
        }
        return type(self)(self.manifest, networks, self.limits, self.scheme)

    def warm_up(self) -> None:
        """Compiles every graph now, so that no later call has to."""
        for network in self.networks.values():
            if isinstance(network, CompiledNetwork):
                network.warm_up()

    def predict(
        self,
        source: ImageSource,
        *,
        min_detection: float | None = None,
        min_confidence: float = 0,
        labels: Collection[str] | None = None,
        profile: Profile = "default",
        mask: MaskFormat = "rle",
        name: str | None = None,
    ) -> Result:
        """Every piece of waste in a photo. `name` is given back as the result's `source`."""
        options = Options(min_detection, min_confidence, labels, profile, mask)
        wanted = self.wanted_labels(options)
        pixels, least = self.manifest.detector.pixels, self.threshold(options)

        photo = read_photo(source, self.limits, name)
        compile_ahead(each for role, each in self.networks.items() if role != "proposer")
        found = search(self.detector, photo, profile, pixels, least)
        named = self.named(photo, found[: OBJECT_CAPS[profile]], profile)
        objects = [
            o
            for o in named
            if o.detection_confidence >= least
            and o.label in wanted
            and o.confidence >= min_confidence
        ]
        truncated = len(found) >= OBJECT_CAPS[profile]
        return Result(
            photo.name,
            *photo.size,
            self.manifest.name,
            profile,
            truncated,
            objects,
            mask,
            self.manifest.labels,
            _preview(source, photo),
        )

    def named(
        self, photo: Photo, found: Sequence[Detection], profile: Profile
    ) -> list[WasteObject]:
        """The second stage. It leaves out what is no waste, and marks down what may be none.

        `found` is best first. The weak ones are not worth a closer look.
        """
        boxes = [detection.mask.box for detection in found]
        strong = 0 if profile == "fast" else sum(each.score >= WEAK_SCORE for each in found)
        verdicts = self.classifier.judge(photo, boxes[:strong])
        verdicts += self.classifier.judge(photo, boxes[strong:], glance_only=True)
        objects = [
            WasteObject(
                v.label,
                v.confidence,
                v.needs_review,
                d.score * v.trust,
                d.mask,
                v.kind,
                self.bin(v),
            )
            for d, v in zip(found, verdicts, strict=True)
            if v.is_waste
        ]
        return sorted(objects, key=lambda each: -each.detection_confidence)

    def classify(self, source: ImageSource, *, name: str | None = None) -> Classification:
        """The label of a photo that shows one object."""
        photo = read_photo(source, self.limits, name)
        [verdict] = self.classifier.judge(photo, [photo.box])
        return Classification(
            **vars(verdict), source=photo.name, model=self.manifest.name, bin=self.bin(verdict)
        )

    def bin(self, verdict: Verdict) -> str | None:
        """None without a scheme."""
        scheme = self.scheme
        return (
            scheme.bin_for([verdict.label], verdict.kind, verdict.needs_review) if scheme else None
        )

    def threshold(self, options: Options) -> float:
        """The least `detection_confidence` that the options let through."""
        asked = options.min_detection
        return self.manifest.detector.min_detection if asked is None else asked

    def wanted_labels(self, options: Options) -> Collection[str]:
        """The labels that the options let through. One that the model lacks is an error."""
        return chosen_labels(options.labels, self.manifest.labels)


def _preview(source: ImageSource, photo: Photo) -> Path | bytes | None:
    if isinstance(source, str | os.PathLike):
        return Path(source).absolute()
    return None if source is photo else photo.preview()  # who holds a `Photo` can draw on it
