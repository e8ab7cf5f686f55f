"""The values that every data set is read into."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from idrl.core.arrays import Box, Size
from idrl.core.boxes import clip_box
from idrl.core.decision import NOT_WASTE
from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.labels import tidy_label
from idrl.core.masks import Mask
from idrl.io.files import sha256, write_json
from idrl.io.photos import Limits, Photo, read_photo


@dataclass(frozen=True)
class Instance:
    """One labelled object, in pixels of the upright photo."""

    label: str | None
    """None where the material is not known."""

    box: Box | None = None
    """None where the object is the whole photo's subject."""

    mask: Mask | None = None
    crowd: bool = False
    area: float | None = None
    """As a COCO file states it; COCO's size classes go by this."""

    kind: str | None = None
    """Such as "bottle". Empty where it is none of the data's kinds, and None where not known."""


@dataclass(frozen=True)
class Sample:
    path: Path
    size: Size
    instances: tuple[Instance, ...]
    group: str
    """Look-alike photos share a group, and are never split between training and validation."""

    @property
    def waste(self) -> list[Instance]:
        """What there is to find. An example of what to reject is ground to the detector."""
        return [instance for instance in self.instances if instance.label != NOT_WASTE]

    @property
    def labelled(self) -> list[tuple[str, Box]]:
        """The single objects whose material is known, each with the box to crop it by."""
        whole = (0, 0, *self.size)
        return [(i.label, i.box or whole) for i in self.instances if i.label and not i.crowd]


@dataclass(frozen=True)
class Dataset:
    source: Path | str
    samples: Sequence[Sample]
    repairs: Counter[str] = field(default_factory=Counter)

    def relabelled(self, labels: Mapping[str, tuple[str | None, str | None]]) -> Dataset:
        """Tidies each label, and gives one that `labels` lists its new name and its kind."""

        def rename(instance: Instance) -> Instance:
            own = tidy_label(instance.label)
            label, kind = labels.get(own or "", (own, instance.kind))
            return replace(instance, label=tidy_label(label), kind=kind)

        samples = [replace(s, instances=tuple(map(rename, s.instances))) for s in self.samples]
        return replace(self, samples=samples)

    def summary(self) -> str:
        labels = sorted({i.label for sample in self.samples for i in sample.instances if i.label})
        listed = ", ".join(labels) if len(labels) <= 8 else f"{len(labels)} labels"
        named = f" ({listed})" if labels else ""
        objects = sum(len(sample.instances) for sample in self.samples)
        repairs = "".join(f"; {what}: {count}" for what, count in sorted(self.repairs.items()))
        return f"{self.source}: {len(self.samples)} photos, {objects} objects{named}{repairs}"


def group_by_name(name: str) -> str:
    """Roboflow names each augmented copy of a photo NAME.rf.HASH."""
    return name.partition(".rf.")[0]


def open_listed_photo(path: Path, limits: Limits | None) -> Photo:
    """Decodes it once, so that a damaged photo is named before any long work starts."""
    try:
        photo = read_photo(path, limits)
        photo.render(photo.box, (1, 1))
    except IdrlError as error:
        reason = str(error) if limits else str(error).partition(", or raise --")[0]
        raise IdrlError(ErrorCode.BAD_DATA, f"{path}: {reason}") from error
    return photo


def require_photos(source: Path, paths: Iterable[Path]) -> None:
    if missing := [path for path in paths if not path.is_file()]:
        raise IdrlError(
            ErrorCode.BAD_DATA,
            f"{source} lists {len(missing)} photo(s) that do not exist, first {missing[0]}",
        )


def repaired_box(box: Box, size: Size, repairs: Counter[str]) -> Box | None:
    """The box within the photo, or None if nothing is left of it."""
    if not all(map(math.isfinite, box)):
        raise ValueError("a box has an edge that is not a finite number")
    x0, y0, x1, y1 = clipped = clip_box(box, size)
    if not (x1 > x0 and y1 > y0):
        repairs["objects of no size dropped"] += 1
        return None
    if any(abs(before - after) > 0.5 for before, after in zip(box, clipped, strict=True)):
        repairs["boxes clipped to the photo"] += 1
    return clipped


def write_split(folder: Path, parts: Mapping[str, Sequence[Sample]]) -> None:
    """Records which photos a run trains on, and which it has set aside."""
    names = {name: [str(sample.path) for sample in part] for name, part in parts.items()}
    write_json(folder / "split.json", names)


def fingerprint(samples: Iterable[Sample]) -> str:
    """Changes with the photos' content and their labels, but not with their folder."""
    digest = hashlib.sha256()
    for sample in samples:
        labels = [(i.label, i.box, i.crowd, i.mask and i.mask.area) for i in sample.instances]
        digest.update(repr((sha256(sample.path), labels)).encode())
    return digest.hexdigest()[:16]


def evenly[T](items: Sequence[T], most: int) -> list[T]:
    """A fixed selection that spans the whole list."""
    count = min(len(items), most)
    return [items[number * len(items) // count] for number in range(count)]
