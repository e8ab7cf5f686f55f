"""Opens a data set by the look of its path, and splits one that has no validation photos."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.labels import tidy_label
from idrl.io.datasets.coco import read_coco
from idrl.io.datasets.listings import read_class_folders, read_listing, refuse_whole_export
from idrl.io.datasets.samples import Sample
from idrl.io.datasets.yolo import read_yolo, yolo_splits
from idrl.io.photos import Limits
from idrl.io.tables import read_table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reader:
    images: Path | None = None
    """The folder that file names start from, where it is not a usual one."""

    label_map: Path | None = None
    """A table of `category,material`, and perhaps `kind`. An empty material is not known."""

    limits: Limits | None = None
    """None where the command has no options for them."""

    def read(
        self, paths: Iterable[Path], split: str = "train", *, labelled: bool = True
    ) -> list[Sample]:
        """The photos of all `paths`. `split` says which part of a YOLO folder is meant.

        Pass `labelled=False` where only the pixels matter.
        """
        rows = read_table(self.label_map, ("category", "material")) if self.label_map else []
        labels = {
            category: (row["material"], row.get("kind"))
            for row in rows
            if (category := tidy_label(row["category"]))
        }
        samples = list[Sample]()
        for path in paths:
            if not path.exists():
                raise IdrlError(ErrorCode.NOT_FOUND, f"{path} does not exist")
            if description := _yolo_description(path):
                dataset = read_yolo(description, split, self.limits)
            elif path.is_dir():
                if labelled:
                    refuse_whole_export(path)
                dataset = read_class_folders(path, self.limits)
            elif path.suffix.lower() == ".json":
                dataset = read_coco(path, self.images, self.limits)
            elif path.suffix.lower() in {".csv", ".tsv"}:
                dataset = read_listing(path, self.images, self.limits)
            else:
                raise IdrlError(
                    ErrorCode.BAD_DATA,
                    f"{path} is not a COCO file, a YOLO folder, a CSV table or class folders",
                )
            if not dataset.samples:
                raise IdrlError(ErrorCode.BAD_DATA, f"{path} lists no photo")
            log.info("%s", dataset.summary())
            samples += dataset.relabelled(labels).samples
        mapped = {None, *(tidy_label(material) for material, _ in labels.values())}
        left = {instance.label for sample in samples for instance in sample.instances} - mapped
        if self.label_map and left:
            log.warning("%s does not rename: %s", self.label_map, ", ".join(sorted(map(str, left))))
        return samples

    def read_train_and_val(
        self, paths: Sequence[Path], val_paths: Sequence[Path], seed: int
    ) -> tuple[list[Sample], list[Sample]]:
        """Validation comes from `val_paths`, else a YOLO folder's own, else a sixth of `paths`."""
        train = self.read(paths)
        own = [d for d in map(_yolo_description, paths) if d and "val" in yolo_splits(d)]
        val = self.read(val_paths or own, "val")
        shared = {s.path.resolve() for s in train} & {s.path.resolve() for s in val}
        if not val or len(shared) == len(train):
            return hold_out(train, 1 / 6, seed)
        if shared:
            log.warning(
                "%d photo(s) are in both sets, and are used for validation only", len(shared)
            )
        return [sample for sample in train if sample.path.resolve() not in shared], val

    def read_tune(
        self, train: list[Sample], tune_paths: Sequence[Path], seed: int
    ) -> tuple[list[Sample], list[Sample]]:
        """What is left to train on, and `tune_paths` or else an eighth of `train`."""
        tune = self.read(tune_paths, "val")
        return (train, tune) if tune else hold_out(train, 1 / 8, seed, "tuning")


def hold_out(
    samples: Sequence[Sample], share: float, seed: int, purpose: str = "validation"
) -> tuple[list[Sample], list[Sample]]:
    """The rest, and about `share` of the photos in whole groups. The rest keeps every label."""
    sizes = Counter(sample.group for sample in samples)
    labels: dict[str, set[str | None]] = {group: set() for group in sizes}
    for sample in samples:
        labels[sample.group].update(instance.label for instance in sample.instances)
    groups_left = Counter(label for shown in labels.values() for label in shown)
    held, count = set(), 0
    for group in random.Random(seed).sample(sorted(sizes), len(sizes)):
        if count < share * len(samples) and all(groups_left[label] > 1 for label in labels[group]):
            held.add(group)
            count += sizes[group]
            groups_left.subtract(labels[group])
    if not 0 < count < len(samples):
        raise IdrlError(ErrorCode.BAD_DATA, "there are too few photos to set any aside; add more")
    log.info("set %d of %d photos aside for %s", count, len(samples), purpose)
    return [s for s in samples if s.group not in held], [s for s in samples if s.group in held]


def _yolo_description(path: Path) -> Path | None:
    for candidate in path, path / "data.yaml", path / "dataset.yaml", path / "data.yml":
        if candidate.suffix.lower() in {".yaml", ".yml"} and candidate.is_file():
            return candidate
    return None
