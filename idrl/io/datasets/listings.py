"""Reads data sets without outlines: class folders, and CSV tables of labels or boxes."""

from collections import Counter, defaultdict
from pathlib import Path, PureWindowsPath

from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.datasets.samples import (
    Dataset,
    Instance,
    Sample,
    open_listed_photo,
    repaired_box,
    require_photos,
)
from idrl.io.folders import find_photos
from idrl.io.tables import read_table

_EDGES = "x0", "y0", "x1", "y1"


def read_class_folders(folder: Path) -> Dataset:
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
        samples.append(Sample(path, open_listed_photo(path).size, instances, name.as_posix()))
    return Dataset(folder, samples)


def read_listing(path: Path, images: Path | None = None) -> Dataset:
    """A table of `file,label`, with `x0,y0,x1,y1` and `group` where they are known."""
    rows_by_photo = defaultdict(list)
    for row in read_table(path, ("file", "label")):
        rows_by_photo[PureWindowsPath(row["file"]).as_posix()].append(row)
    folder = images or max(
        (path.parent, path.parent / "images"),
        key=lambda place: sum((place / name).is_file() for name in rows_by_photo),
    )
    require_photos(path, (folder / name for name in rows_by_photo))
    samples, repairs = [], Counter[str]()
    for name, rows in rows_by_photo.items():
        size = open_listed_photo(folder / name).size
        instances = []
        for row in rows:
            if not any(row.get(edge) for edge in _EDGES):
                instances.append(Instance(row["label"] or None))
                continue
            try:
                x0, y0, x1, y1 = (float(row.get(edge, "")) for edge in _EDGES)
            except ValueError as error:
                raise IdrlError(
                    ErrorCode.BAD_DATA, f"{path}: the box of {name} is not four numbers: {error}"
                ) from error
            if box := repaired_box((x0, y0, x1, y1), size, repairs):
                instances.append(Instance(row["label"] or None, box))
        samples.append(Sample(folder / name, size, tuple(instances), rows[0].get("group") or name))
    return Dataset(path, samples, repairs)
