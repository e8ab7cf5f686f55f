"""A job's records as flat rows: one for each photo, and one for each object."""

from collections.abc import Mapping
from typing import Any

type Row = dict[str, Any]
type Columns = Mapping[str, type]

_WHERE: Columns = {"photo": int, "source": str, "time": str, "latitude": float, "longitude": float}
PHOTO_COLUMNS: Columns = {
    **_WHERE,
    "width": int,
    "height": int,
    "objects": int,
    "needs_review": int,
    "area": int,
    "truncated": bool,
    "error": str,
    "message": str,
}
OBJECT_COLUMNS: Columns = {
    **_WHERE,
    "object": int,
    "label": str,
    "kind": str,
    "confidence": float,
    "needs_review": bool,
    "detection_confidence": float,
    **dict.fromkeys(("x0", "y0", "x1", "y1"), float),
    "area": int,
    "area_share": float,
    "bin": str,
}


def count_column(label: str) -> str:
    return f"count_{label}"


def photo_row(number: int, record: Mapping[str, Any], labels: list[str]) -> Row:
    """A failed photo has no counts, which is not the same as counts of zero."""
    row = {"photo": number, "source": _unicode(record["source"]), "time": record.get("time")}
    if error := record.get("error"):
        return row | {"error": error["code"], "message": _unicode(error["message"])}
    objects = record["objects"]
    found = [each["label"] for each in objects]
    return {
        **row,
        **(record.get("place") or {}),
        **{key: record[key] for key in ("width", "height", "truncated")},
        "objects": len(objects),
        "needs_review": sum(each["needs_review"] for each in objects),
        "area": sum(each["area"] for each in objects),
        **{count_column(label): found.count(label) for label in labels},
    }


def object_rows(photo: Row, record: Mapping[str, Any], first: int) -> list[Row]:
    """Numbered from `first`. They also keep the fields that have no column, such as `mask`."""
    return [
        each
        | {key: photo.get(key) for key in _WHERE}
        | dict(zip(("x0", "y0", "x1", "y1"), each["box"], strict=True))
        | {"object": number, "area_share": each["area"] / (photo["width"] * photo["height"])}
        for number, each in enumerate(record.get("objects", ()), first)
    ]


def _unicode(text: str) -> str:
    """A file name may hold bytes that are not UTF-8, which no table can."""
    return text.encode(errors="backslashreplace").decode()
