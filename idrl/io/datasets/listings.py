"""Reads data sets without outlines: class folders, and CSV tables of labels or boxes."""

from collections import Counter, defaultdict
from pathlib import Path, PureWindowsPath

from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.datasets.samples import (
    Dataset,
    Instance,
    Sample,
    group_by_name,
    open_listed_photo,
    repaired_box,
    require_photos,
)
from idrl.io.folders import find_photos
from idrl.io.photos import Limits
from idrl.io.tables import read_table

_EDGES = "x0", "y0", "x1", "y1"
_SYNONYMS = dict(zip(("xmin", "ymin", "xmax", "ymax"), _EDGES, strict=True))


def refuse_whole_export(folder: Path) -> None:
    """A labelling tool's folders would pass for the labels "train" and "images", or for ground."""
    signs = "train/", "training/", "images/", "_annotations.*", "_classes.csv", "obj.names"
    found = (path for sign in signs for path in folder.glob(sign, case_sensitive=False))
    if sign := next(found, None):
        raise IdrlError(
            ErrorCode.BAD_DATA,
            f"{folder} holds {sign.name}, so it looks like a whole export; give the JSON, YAML or "
            "CSV file of its labels, or the folder that has a subfolder for each label",
        )


def read_class_folders(folder: Path, limits: Limits | None = None) -> Dataset:
    """Each subfolder names a label. A folder with photos and no subfolders shows no waste."""
    paths = find_photos([folder])
    loose = [path for path in paths if path.parent == folder]
    if loose and len(loose) < len(paths):
        raise IdrlError(
            ErrorCode.BAD_DATA, f"{loose[0]} lies beside the class folders; move it into one"
        )
    samples = []
    for path in paths:
        name = path.relative_to(folder)
        instances = () if loose else (Instance(name.parts[0]),)
        size = open_listed_photo(path, limits).size
        samples.append(Sample(path, size, instances, group_by_name(name.as_posix())))
    return Dataset(folder, samples)


def read_listing(path: Path, images: Path | None = None, limits: Limits | None = None) -> Dataset:
    """A table of `file,label`, with `x0,y0,x1,y1` and `group` where they are known."""
    rows_by_photo = defaultdict(list)
    for row in read_table(path, ("file", "label")):
        named = {_SYNONYMS.get(column, column): cell for column, cell in row.items()}
        rows_by_photo[PureWindowsPath(row["file"]).as_posix()].append(named)
    folder = images or max(
        (path.parent, path.parent / "images"),
        key=lambda place: sum((place / name).is_file() for name in rows_by_photo),
    )
    require_photos(path, (folder / name for name in rows_by_photo))
    samples, repairs = [], Counter[str]()
    for name, rows in rows_by_photo.items():
        size = open_listed_photo(folder / name, limits).size
        instances = []
        for row in rows:
            if not any(row.get(edge) for edge in _EDGES):
                instances.append(Instance(row["label"] or None))
                continue
            try:
                x0, y0, x1, y1 = (float(row.get(edge, "")) for edge in _EDGES)
                box = repaired_box((x0, y0, x1, y1), size, repairs)
            except ValueError as error:
                raise IdrlError(
                    ErrorCode.BAD_DATA, f"{path}: the box of {name} is not four numbers: {error}"
                ) from error
            if box:
                instances.append(Instance(row["label"] or None, box))
        if len({each.label for each in instances if not each.box}) > 1:
            raise IdrlError(
                ErrorCode.BAD_DATA,
                f"{path}: {name} has several labels and no box; add the columns x0, y0, x1 and y1",
            )
        group = rows[0].get("group") or group_by_name(name)
        samples.append(Sample(folder / name, size, tuple(instances), group))
    return Dataset(path, samples, repairs)
