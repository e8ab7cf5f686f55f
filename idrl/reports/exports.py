"""Writes rows as CSV, Parquet, COCO and GeoJSON, as they come, so that memory stays flat."""

import codecs
import csv
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from idrl.core.masks import Mask
from idrl.io.files import replacing
from idrl.reports.rows import Columns, Row

type AddRows = Callable[[Iterable[Row]], None]
type AddPhoto = Callable[[Row, Sequence[Row]], None]
"""Takes a photo's row and its objects' rows."""

_FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r", "\n"
_ARROW_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.string(), bool: pa.bool_()}
_ROW_GROUP = 20_000


@contextmanager
def csv_table(path: Path, columns: Columns) -> Iterator[AddRows]:
    """For spreadsheets: with a byte-order mark, and an apostrophe before any would-be formula."""

    def cell(value: object) -> object:
        return f"'{value}" if type(value) is str and value.startswith(_FORMULA_STARTS) else value

    with replacing(path) as file:
        writer = csv.writer(codecs.getwriter("utf-8-sig")(file))
        writer.writerow(columns)
        yield lambda rows: writer.writerows(map(cell, map(row.get, columns)) for row in rows)


@contextmanager
def parquet_table(path: Path, columns: Columns) -> Iterator[AddRows]:
    schema = pa.schema({name: _ARROW_TYPES[kind] for name, kind in columns.items()})
    held: dict[str, list[object]] = {name: [] for name in columns}

    def add(rows: Iterable[Row]) -> None:
        for row in rows:
            for name, values in held.items():
                values.append(row.get(name))
            if len(values) == _ROW_GROUP:
                flush()

    def flush() -> None:
        writer.write_table(pa.table(held, schema))
        for values in held.values():
            values.clear()

    with replacing(path) as file, ParquetWriter(file, schema) as writer:
        yield add
        flush()


@contextmanager
def geojson_points(path: Path) -> Iterator[AddPhoto]:
    """A point for each photo that has a place (RFC 7946), with its row as the properties."""

    def add(photo: Row, _: Sequence[Row]) -> None:
        if "latitude" in photo:
            point = {"type": "Point", "coordinates": [photo["longitude"], photo["latitude"]]}
            add_feature({"type": "Feature", "geometry": point, "properties": photo})

    with replacing(path) as file:
        file.write(b'{"type": "FeatureCollection", "features": ')
        with _json_array(file) as add_feature:
            yield add
        file.write(b"}\n")


@contextmanager
def coco_file(path: Path, labels: Sequence[str], description: str) -> Iterator[AddPhoto]:
    """Masks are written as run lengths, since COCO's polygons cannot have holes."""
    categories = {label: number for number, label in enumerate(labels, 1)}

    def add(photo: Row, objects: Sequence[Row]) -> None:
        if "error" in photo:
            return
        size = {key: photo[key] for key in ("width", "height")}
        add_image({"id": photo["photo"], "file_name": photo["source"], **size})
        for each in objects:
            x0, y0, x1, y1 = each["box"]
            if isinstance(mask := each["mask"], list):
                mask = Mask.from_outlines(mask, (photo["width"], photo["height"])).to_rle()
            add_annotation(
                {
                    "id": each["object"],
                    "image_id": photo["photo"],
                    "category_id": categories[each["label"]],
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "area": each["area"],
                    "segmentation": mask or [],
                    "iscrowd": 0,
                    "score": each["detection_confidence"],
                    "attributes": {key: each[key] for key in ("confidence", "needs_review")},
                }
            )

    head = {
        "info": {"description": description},
        "licenses": [],
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
    }
    with replacing(path) as file, TemporaryFile(dir=path.parent) as annotations:
        file.write(json.dumps(head).removesuffix("}").encode() + b', "images": ')
        with _json_array(file) as add_image, _json_array(annotations) as add_annotation:
            yield add
        file.write(b', "annotations": ')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        file.write(b"}\n")


@contextmanager
def _json_array(file: IO[bytes]) -> Iterator[Callable[[Any], None]]:
    separator = b"\n"

    def add(value: object) -> None:
        nonlocal separator
        file.write(separator + json.dumps(value).encode())
        separator = b",\n"

    file.write(b"[")
    yield add
    file.write(b"]")
