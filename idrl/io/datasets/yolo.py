"""Reads a YOLO folder: `data.yaml`, photos under `images/` and their text files under `labels/`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath

import numpy as np
import yaml

from idrl.core.arrays import Size
from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.masks import Mask
from idrl.io.datasets.samples import (
    Dataset,
    Instance,
    Sample,
    group_by_name,
    open_listed_photo,
    repaired_box,
    require_photos,
)
from idrl.io.files import reading
from idrl.io.folders import find_photos
from idrl.io.photos import Limits

_LARGEST_COORDINATE = 1.5


def yolo_splits(description: Path) -> list[str]:
    document = _read_description(description)
    return [split for split in ("train", "val", "test") if document.get(split)]


def read_yolo(description: Path, split: str, limits: Limits | None = None) -> Dataset:
    document = _read_description(description)
    match document.get("names"):
        case list(listed):
            names = {str(number): str(name) for number, name in enumerate(listed)}
        case dict(numbered):
            names = {str(number): str(name) for number, name in numbered.items()}
        case _:
            raise IdrlError(ErrorCode.BAD_DATA, f"{description} has no list of `names`")
    if not (entries := document.get(split)):
        raise IdrlError(ErrorCode.BAD_DATA, f"{description} has no `{split}` photos")
    root = description.parent / str(document.get("path") or "")
    entries = entries if isinstance(entries, list) else [entries]
    paths = [path for entry in entries for path in _photos(str(entry), root, description)]
    require_photos(description, paths)

    samples, repairs = [], Counter[str]()
    for path in paths:
        size, labels = open_listed_photo(path, limits).size, _label_file(path)
        if not labels.exists():
            repairs["photos with no label file, taken as empty"] += 1
        instances = tuple(_read_labels(labels, names, size, repairs)) if labels.exists() else ()
        samples.append(Sample(path, size, instances, group_by_name(path.stem)))
    return Dataset(f"{description} ({split})", samples, repairs)


def _read_description(path: Path) -> Mapping[str, object]:
    try:
        with reading(path):
            document = yaml.load(path.read_bytes(), yaml.BaseLoader)  # a class named "no" is text
    except yaml.YAMLError as error:
        reason = " ".join(str(error).split())
        raise IdrlError(ErrorCode.BAD_DATA, f"{path} is not valid YAML: {reason}") from error
    if not isinstance(document, dict):
        raise IdrlError(ErrorCode.BAD_DATA, f"{path} does not describe a YOLO data set")
    return {key: value for key, value in document.items() if value not in ("null", "~")}


def _photos(entry: str, root: Path, description: Path) -> list[Path]:
    """`path` is often that of another machine, and Roboflow writes a `../` too many."""
    entry = PureWindowsPath(entry).as_posix()
    places = [root / entry, description.parent / entry.removeprefix("../")]
    if root == description.parent:  # the folder above may hold another export
        places.reverse()
    place = next((place for place in places if place.exists()), places[0])
    if place.suffix != ".txt":
        return find_photos([place])
    with reading(place):
        lines = place.read_text("utf-8-sig").splitlines()
    names = [line.strip() for line in lines if line.strip()]
    if not (place.parent / "data").exists():  # CVAT's lists name it all the same
        names = [name.removeprefix("data/") for name in names]
    return [place.parent / name for name in names]


def _label_file(photo: Path) -> Path:
    for folder in photo.parents:
        if folder.name == "images":
            return (folder.with_name("labels") / photo.relative_to(folder)).with_suffix(".txt")
    return photo.with_suffix(".txt")


def _read_labels(
    path: Path, names: Mapping[str, str], size: Size, repairs: Counter[str]
) -> Iterator[Instance]:
    with reading(path):
        lines = path.read_text("utf-8-sig").splitlines()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        label, *numbers = line.split()
        try:
            name = names[f"{float(label):g}"]
            points = np.array(numbers, float).reshape(-1, 2)
        except KeyError, ValueError:
            points = np.zeros((0, 2))
        if not len(points) or not np.abs(points).max() <= _LARGEST_COORDINATE:
            raise IdrlError(
                ErrorCode.BAD_DATA,
                f"{path}, line {number}: expected the number of a listed class, "
                "then pairs of coordinates from 0 to 1",
            )
        points *= size
        if len(points) == 2:  # centre and size
            (x, y), (across, down) = points[0].tolist(), (points[1] / 2).tolist()
            if box := repaired_box((x - across, y - down, x + across, y + down), size, repairs):
                yield Instance(name, box)
        elif len(points) > 2 and (mask := Mask.from_polygons([points], size)).area:
            yield Instance(name, mask.box, mask)
        else:
            repairs["outlines that enclose no pixel dropped"] += 1
