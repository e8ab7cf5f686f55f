from datetime import datetime
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from idrl import IdrlError
from idrl.io.captures import read_capture, read_captures

SYDNEY = {
    GPS.GPSLatitudeRef: "S",
    GPS.GPSLatitude: (33.0, 51.0, 36.0),
    GPS.GPSLongitudeRef: "E",
    GPS.GPSLongitude: (151.0, 12.0, 0.0),
}
PHOTOS = "a/x.jpg", "b/x.jpg", normalize("NFD", "b/é.jpg")


@pytest.fixture(scope="module")
def capture(encode):
    def capture(gps=(), camera=(), format="JPEG"):
        exif = Image.Exif()
        exif[IFD.GPSInfo], exif[IFD.Exif] = dict(gps), dict(camera)
        return read_capture(encode(Image.new("RGB", (16, 16)), format, exif=exif.tobytes()))

    return capture


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text):
        (path := tmp_path_factory.getbasetemp() / "captures.csv").write_text(text)
        return read_captures(path, "/survey/may", PHOTOS)

    return read


@pytest.mark.parametrize("format", ["JPEG", "HEIF", "PNG", "WEBP", "AVIF"])
def test_exif_gives_time_and_place(capture, format):
    camera = {Base.DateTimeOriginal: "2026:05:31 14:30:00", Base.OffsetTimeOriginal: "+10:00"}
    assert capture(SYDNEY, camera, format) == {
        "time": "2026-05-31T14:30:00+10:00",
        "place": {"latitude": -33.86, "longitude": 151.2},
    }


def test_the_gps_clock_stands_in_for_a_blank_camera_clock(capture):
    gps = {GPS.GPSDateStamp: "2026:05:31", GPS.GPSTimeStamp: (4.0, 30.0, 0.0)}
    blank = {Base.DateTimeOriginal: "0000:00:00 00:00:00"}
    assert capture(gps, blank) == {"time": "2026-05-31T04:30:00+00:00"}


@pytest.mark.parametrize(
    "tags",
    [
        {GPS.GPSLatitude: (0.0, 0.0, 0.0), GPS.GPSLongitude: (0.0, 0.0, 0.0)},
        {GPS.GPSLatitude: (IFDRational(0, 0),) * 3},
        {GPS.GPSLatitude: (95.0, 0.0, 0.0)},
        {GPS.GPSLatitudeRef: ""},
        {GPS.GPSStatus: "V"},
    ],
)
def test_a_camera_with_no_fix_gives_no_place(capture, tags):
    assert capture(SYDNEY | tags) == {}


@given(st.datetimes(datetime(1990, 1, 1)), st.floats(-90, 90), st.floats(-180, 180), st.booleans())
def test_a_row_is_read_with_either_decimal_mark(read, time, latitude, longitude, comma):
    place = f"{latitude:.7f};{longitude:.7f}".replace(".", "," if comma else ".")
    [found] = read(f"File;Time;Latitude;Longitude\na/x.jpg;{time};{place}").values()
    assert datetime.fromisoformat(found["time"]) == time
    assert found["place"] == {"latitude": round(latitude, 7), "longitude": round(longitude, 7)}


@pytest.mark.parametrize("name", ["b/é.jpg", "é.jpg", ".\\b\\é.jpg", "/survey/may/b/é.jpg"])
def test_a_row_finds_its_photo(read, name):
    assert read(f"file,time\n{name},2026-05-31") == {PHOTOS[2]: {"time": "2026-05-31"}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,time\na/x.jpg,01/02/2026", "write the time '01/02/2026' as"),
        ("file,time\na/x.jpg,1701011200000", "write the time"),
        ("file,lat,lon\na/x.jpg,151.2,-33.8", "not on Earth"),
        ("file,lat,lon\na/x.jpg,33.8,", "decimal degrees"),
        ("file,time,lat\na/x.jpg,2026-05-31,1", "a latitude and a longitude"),
        ("file,time\nx.jpg,2026-05-31", "2 photos have this name"),
        ("file,time\njune/a/x.jpg,2026-05-31", "name no photo"),
        ("file,time\na/x.jpg,2026-05-31\na/x.jpg,2026-06-01", "two rows disagree"),
    ],
)
def test_an_unclear_table_names_the_cause(read, text, cause):
    with pytest.raises(IdrlError, match=cause):
        read(text)


def test_seconds_of_zero_over_zero_are_none(capture):
    place = capture(SYDNEY | {GPS.GPSLatitude: (33.0, 51.6, IFDRational(0, 0))})["place"]
    assert place == {"latitude": -33.86, "longitude": 151.2}
