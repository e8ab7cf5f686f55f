"""Reads and writes COCO instance files."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from idrl.core.arrays import Box, Size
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
from idrl.io.files import read_json, write_json
from idrl.io.photos import Limits, Orientation, Photo


def read_coco(path: Path, images: Path | None = None, limits: Limits | None = None) -> Dataset:
    document = read_json(path)
    try:
        return _read_document(document, path, images, limits)
    except KeyError as error:
        raise IdrlError(ErrorCode.BAD_DATA, f"{path} is not COCO: {error} is missing") from error
    except (TypeError, ValueError, AttributeError) as error:
        raise IdrlError(ErrorCode.BAD_DATA, f"{path} is not valid COCO: {error}") from error


def write_coco(path: Path, samples: Sequence[Sample], description: str) -> None:
    """Photo names are written relative to the file. An unknown material has an empty name."""
    labels = sorted({i.label or "" for sample in samples for i in sample.instances})
    images, annotations = [], list[dict[str, object]]()
    for number, sample in enumerate(samples, 1):
        name = Path(os.path.relpath(sample.path.resolve(), path.parent.resolve())).as_posix()
        width, height = sample.size
        images.append(
            {"id": number, "file_name": name, "width": width, "height": height}
            | {"group": sample.group}
        )
        for instance in sample.instances:
            x0, y0, x1, y1 = instance.box or (0, 0, width, height)
            measured = instance.mask.area if instance.mask else (x1 - x0) * (y1 - y0)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": labels.index(instance.label or "") + 1,
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "area": instance.area or measured,
                    "segmentation": instance.mask.to_rle() if instance.mask else [],
                    "iscrowd": int(instance.crowd),
                }
                | ({} if instance.kind is None else {"idrl_kind": instance.kind})
            )
    document = {
        "info": {"description": description},
        "images": images,
        "annotations": annotations,
        "categories": [{"id": number, "name": name} for number, name in enumerate(labels, 1)],
    }
    write_json(path, document, indent=None)


def _read_document(
    document: Any, path: Path, images: Path | None, limits: Limits | None
) -> Dataset:
    records, categories = _by_id(document, "images"), _by_id(document, "categories")
    annotations = defaultdict(list)
    for annotation in document["annotations"]:
        for key, known in ("image_id", records), ("category_id", categories):
            if str(annotation[key]) not in known:
                raise ValueError(f"an annotation has the unlisted {key} {annotation[key]!r}")
        annotations[str(annotation["image_id"])].append(annotation)

    names = [PureWindowsPath(record["file_name"]).as_posix() for record in records.values()]
    folder = images or _photo_folder(path, names)
    require_photos(path, (folder / name for name in names))
    samples, repairs = [], Counter[str]()
    for (key, record), name in zip(records.items(), names, strict=True):
        photo = open_listed_photo(folder / name, limits)
        frame = _frame_of_labels(record, photo, repairs)
        instances = [
            _read_instance(a, categories[str(a["category_id"])]["name"], photo.size, frame, repairs)
            for a in annotations[key]
        ]
        group = str(record.get("group", group_by_name(name)))
        samples.append(Sample(folder / name, photo.size, tuple(filter(None, instances)), group))
    return Dataset(path, samples, repairs)


def _by_id(document: Any, section: str) -> dict[str, Any]:
    records: dict[str, Any] = {}
    for record in document[section]:
        if records.setdefault(str(record["id"]), record) != record:
            raise ValueError(f"two {section} share the id {record['id']!r}")
    return records


def _photo_folder(path: Path, names: Sequence[str]) -> Path:
    """Where Roboflow, Label Studio, FiftyOne, CVAT or COCO itself would have put the photos."""
    here, subset = path.parent, path.stem.removeprefix("instances_")
    places = [here, here / "images", here / "data"]
    places += [here / ".." / "images" / subset, here / ".." / "images", here / ".." / subset]
    return max(places, key=lambda place: sum((place / name).is_file() for name in names))


def _frame_of_labels(record: Any, photo: Photo, repairs: Counter[str]) -> Orientation:
    """The turn that takes this photo's labels to the upright picture."""
    stated = int(record.get("width") or photo.size[0]), int(record.get("height") or photo.size[1])
    stored = photo.orientation.turn_size(photo.size)
    if stated == photo.size:
        if stated == stored and photo.orientation != Orientation():
            repairs["photos with an EXIF turn whose labels are taken as upright"] += 1
        return Orientation()
    if stated == stored:
        repairs["photos whose labels were turned upright"] += 1
        return photo.orientation
    raise IdrlError(
        ErrorCode.BAD_DATA,
        f"{photo.name} is {photo.size[0]}×{photo.size[1]}, but its labels were made on "
        f"{stated[0]}×{stated[1]}; export the photos and the labels together",
    )


def _read_instance(
    annotation: Any, label: object, size: Size, frame: Orientation, repairs: Counter[str]
) -> Instance | None:
    mask = None
    if outline := annotation.get("segmentation"):
        mask = _read_mask(outline, frame.turn_size(size))
        if mask is None or not mask.area:
            repairs["outlines that enclose no pixel dropped"] += 1
            return None
        if frame != Orientation():
            mask = Mask.from_bitmap(frame.upright(mask.to_array()))
    x, y, width, height = map(float, annotation.get("bbox") or (0, 0, 0, 0))
    stated: Box = frame.upright_box((x, y, x + width, y + height), size)
    box = mask.box if mask and not width * height else repaired_box(stated, size, repairs)
    crowd, area = bool(int(annotation.get("iscrowd") or 0)), float(annotation.get("area") or 0)
    name, kind = None if label is None else str(label), annotation.get("idrl_kind")
    return box and Instance(name, box, mask, crowd, area or None, kind)


def _read_mask(outline: Any, size: Size) -> Mask | None:
    if isinstance(outline, dict):
        if tuple(outline["size"]) != size[::-1]:
            raise ValueError(f"a mask of size {outline['size']} lies on a photo of another size")
        return Mask.from_rle(outline)
    polygons = [np.array(part, float).reshape(-1, 2) for part in outline]
    if not all(np.isfinite(polygon).all() for polygon in polygons):
        raise ValueError("a polygon has a point that is not a number")
    polygons = [polygon for polygon in polygons if len(polygon) >= 3]
    return Mask.from_polygons(polygons, size) if polygons else None
