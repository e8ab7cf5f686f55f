"""When and where a photo was taken: from its EXIF, or from a user's table."""

import io
import logging
import math
import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path, PureWindowsPath
from typing import Any, TypedDict
from unicodedata import normalize

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.photos import FORMATS
from idrl.io.tables import read_table

log = logging.getLogger(__name__)

_SYNONYMS = {"lat": "latitude", "lon": "longitude", "lng": "longitude", "timestamp": "time"}
_BROKEN_TAG = ArithmeticError, AttributeError, LookupError, TypeError, ValueError


class Place(TypedDict):
    """WGS 84, in degrees."""

    latitude: float
    longitude: float


class Capture(TypedDict, total=False):
    """None stands for a table's empty cell."""

    time: str | None
    """ISO 8601, with an offset where it is known."""

    place: Place | None


def read_capture(content: bytes) -> Capture:
    """What the EXIF of a readable photo says. A broken tag says nothing."""
    try:
        # Not PNG's own method, which decodes the whole picture to look behind it.
        exif = Image.Image.getexif(Image.open(io.BytesIO(content), formats=FORMATS))
        camera, gps = exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)
    except (OSError, SyntaxError, struct.error, *_BROKEN_TAG):
        return {}
    capture = Capture()
    with suppress(*_BROKEN_TAG):
        hours, minutes, seconds = map(float, gps[GPS.GPSTimeStamp])
        day = datetime.strptime(gps[GPS.GPSDateStamp], "%Y:%m:%d").replace(tzinfo=UTC)
        capture["time"] = (day + timedelta(0, 3600 * hours + 60 * minutes + seconds)).isoformat()
    with suppress(*_BROKEN_TAG):  # the camera's clock wins: a GPS fix can be old
        shown = camera[Base.DateTimeOriginal].strip("\0 ")
        capture["time"] = datetime.strptime(shown, "%Y:%m:%d %H:%M:%S").isoformat()
        capture["time"] = _time(capture["time"] + camera[Base.OffsetTimeOriginal].strip("\0 "))
    with suppress(*_BROKEN_TAG):
        latitude = _degrees(gps[GPS.GPSLatitude], {"N": 1, "S": -1}[gps[GPS.GPSLatitudeRef][0]])
        longitude = _degrees(gps[GPS.GPSLongitude], {"E": 1, "W": -1}[gps[GPS.GPSLongitudeRef][0]])
        if (latitude or longitude) and gps.get(GPS.GPSStatus) != "V":  # both mean "no fix"
            capture["place"] = _place(latitude, longitude)
    return capture


def read_captures(path: Path, root: str, photos: Iterable[str]) -> dict[str, Capture]:
    """A table's captures, by the name of the photo below `root` that each row means."""
    rows = [
        {_SYNONYMS.get(column, column): cell for column, cell in row.items()}
        for row in read_table(path, ("file",))
    ]
    columns = set(rows[0]) if rows else set()
    if ("latitude" in columns) != ("longitude" in columns) or not columns & {"time", "latitude"}:
        raise IdrlError(
            ErrorCode.BAD_DATA, f"{path} needs rows with a time, or a latitude and a longitude"
        )
    if unused := sorted(columns - {"", "file", "time", "latitude", "longitude"}):
        log.warning("%s: these columns are not used: %s", path, ", ".join(unused))

    names = _Names(root, photos)
    captures, strays = dict[str, Capture](), []
    for row in rows:
        try:
            capture = _row_capture(row)
            if not (name := names.find(row["file"])):
                strays.append(row["file"])
            elif captures.setdefault(name, capture) != capture:
                raise ValueError("two rows disagree")
        except ValueError as error:
            raise IdrlError(ErrorCode.BAD_DATA, f"{path}, {row['file']}: {error}") from error
    if strays:
        problem = f"{path}: {len(strays)} row(s) name no photo below {root}, first {strays[0]!r}"
        if not captures:
            raise IdrlError(ErrorCode.BAD_DATA, problem)
        log.warning("%s", problem)
    return captures


class _Names:
    """Finds a photo by its path from the root or from above it, or by its file name alone."""

    def __init__(self, root: str, photos: Iterable[str]) -> None:
        self._root = self._parts(root)
        self._by_path: dict[tuple[str, ...], str] = {}
        self._by_file: defaultdict[str, list[str]] = defaultdict(list)
        for name in photos:
            self._by_path[parts := self._parts(name)] = name
            self._by_file[parts[-1]].append(name)

    def find(self, written: str) -> str | None:
        parts = self._parts(written)
        for cut in range(len(parts)):
            if (not cut or parts[:cut] == self._root[-cut:]) and parts[cut:] in self._by_path:
                return self._by_path[parts[cut:]]
        namesakes = self._by_file.get(parts[0], []) if len(parts) == 1 else []
        if len(namesakes) > 1:
            raise ValueError(f"{len(namesakes)} photos have this name; write it as {namesakes[0]}")
        return namesakes[0] if namesakes else None

    @staticmethod
    def _parts(path: str) -> tuple[str, ...]:
        return PureWindowsPath(normalize("NFC", path)).parts  # macOS stores accents apart


def _row_capture(row: Mapping[str, str]) -> Capture:
    capture = Capture(place=None) if "latitude" in row else Capture()
    if "time" in row:
        capture["time"] = _time(row["time"]) if row["time"] else None
    if any(cells := (row.get("latitude", ""), row.get("longitude", ""))):
        try:
            latitude, longitude = (float(c.replace(",", ".").replace("−", "-")) for c in cells)
        except ValueError:
            raise ValueError(f"write the place {cells} in decimal degrees, as -33.86") from None
        capture["place"] = _place(latitude, longitude)
    return capture


def _time(text: str) -> str:
    with suppress(ValueError):
        if re.match(r"\d{4}-\d\d-\d\d", text):  # or a Unix time could pass for a date
            time = datetime.fromisoformat(text)
            return time.date().isoformat() if len(text) == 10 else time.isoformat()
    raise ValueError(f"write the time {text!r} as 2026-05-31 14:30:00, with an offset if known")


def _degrees(sexagesimal: Any, sign: int) -> float:
    degrees, minutes, seconds = map(float, sexagesimal)
    seconds = 0 if math.isnan(seconds) else seconds  # 0/0, beside minutes with a fraction
    return sign * (degrees + minutes / 60 + seconds / 3600)


def _place(latitude: float, longitude: float) -> Place:
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise ValueError(f"latitude {latitude} and longitude {longitude} are not on Earth")
    return {"latitude": round(latitude, 7), "longitude": round(longitude, 7)}
