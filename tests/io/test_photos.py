"""A photo, however it was saved, renders as the clean upright picture does."""

import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from idrl import ErrorCode, IdrlError, Limits
from idrl.io.photos import read_photo

Turn = Image.Transpose
STORED_AS = {2: Turn.FLIP_LEFT_RIGHT, 3: Turn.ROTATE_180, 4: Turn.FLIP_TOP_BOTTOM}
STORED_AS |= {5: Turn.TRANSPOSE, 6: Turn.ROTATE_90, 7: Turn.TRANSVERSE, 8: Turn.ROTATE_270}


def card(size=(96, 64)):
    """No two corners alike."""
    x, y = np.meshgrid(np.linspace(0, 255, size[0]), np.linspace(0, 255, size[1]))
    return Image.fromarray(np.dstack([x, y, (x + y) / 2]).astype(np.uint8))


def turned(image, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return image.transpose(STORED_AS[orientation]) if orientation > 1 else image, exif.tobytes()


def assert_looks_like(source, expected, tolerance=3):
    photo = read_photo(source)
    assert photo.size == expected.size
    rendered = photo.render(photo.box, photo.size).astype(int)
    assert np.abs(rendered - np.asarray(expected.convert("RGB"))).mean() < tolerance


def refusal(source, limits=None):
    with pytest.raises(IdrlError) as caught:
        photo = read_photo(source, limits)
        photo.render(photo.box, (8, 8))
    return caught.value.code


@pytest.mark.parametrize("format", ["JPEG", "HEIF", "WEBP", "PNG", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(encode, format, orientation):
    stored, exif = turned(card(), orientation)
    options = {"compression": "raw"} if format == "TIFF" else {}
    content = encode(stored, format, exif=exif, **options | ({"quality": None} if options else {}))
    assert_looks_like(content, card())
    assert_looks_like(Image.open(io.BytesIO(content)), card())
    assert_looks_like(ImageOps.exif_transpose(Image.open(io.BytesIO(content))), card())


@given(st.integers(1, 8), st.integers(0, 500), st.integers(0, 300), st.integers(8, 140))
def test_any_part_of_a_turned_jpeg_is_rendered_from_the_right_place(
    encode, orientation, x, y, side
):
    upright = card((643, 477))
    stored, exif = turned(upright, orientation)
    box = x, y, x + side, y + side
    part = read_photo(encode(stored, exif=exif)).render(box, (12, 12))
    assert np.abs(part - np.asarray(upright.resize((12, 12), box=box), int)).mean() < 2


def test_a_jpeg_is_decoded_small_and_again_larger_for_detail(encode, monkeypatch):
    stripes = np.tile(np.array([0, 255], np.uint8), (1600, 1200))
    photo = read_photo(encode(Image.fromarray(stripes)))
    sizes, resize = [], Image.Image.resize
    monkeypatch.setattr(
        Image.Image,
        "resize",
        lambda self, *a, **k: sizes.append(self.size) or resize(self, *a, **k),
    )
    assert photo.render(photo.box, (300, 200)).std() < 5
    assert photo.render((40, 40, 60, 60), (20, 20)).std() > 100
    assert sizes == [(300, 200), (2400, 1600)]


@pytest.mark.parametrize(
    ("format", "options"),
    [("BMP", {}), ("JPEG", {"progressive": True}), ("JPEG", {"exif": b"Exif\0\0broken"})]
    + [("PNG", {"exif": b"Exif\0\0II*\0\xff\xff\xff\xff"}), ("WEBP", {"exif": b"nonsense"})]
    + [
        (kind, {"save_all": True, "append_images": [card().rotate(180)]}) for kind in ("MPO", "GIF")
    ],
)
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_the_first_frame_is_read_whatever_surrounds_it(encode, format, options):
    assert_looks_like(encode(card(), format, **options), card(), tolerance=6)


@pytest.mark.parametrize(
    ("mode", "format"), [("P", "PNG"), ("L", "JPEG"), ("LA", "PNG"), ("CMYK", "JPEG")]
)
def test_other_colour_modes_are_read_as_they_look(encode, mode, format):
    assert_looks_like(encode(card().convert(mode), format), card().convert(mode))


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_laid_over_white(encode, mode):
    options = {"transparency": 0} if mode == "P" else {}
    clear = encode(Image.new(mode, (9, 7), 0), "PNG", **options)
    assert_looks_like(clear, Image.new("RGB", (9, 7), "white"), tolerance=0.1)


@pytest.mark.parametrize(("format", "order"), [("PNG", "<u2"), ("TIFF", "<u2"), ("TIFF", ">u2")])
def test_sixteen_bits_are_scaled_and_not_clipped(encode, format, order):
    grey = card().convert("L")
    deep = Image.fromarray((np.asarray(grey, int) * 257).astype(order))
    assert_looks_like(encode(deep, format, quality=None), grey, tolerance=0.1)


@pytest.mark.parametrize("name", ["a.JPG", "a.png", "a", "é [1] 垃圾.jpg"])
def test_the_name_and_bytes_after_the_end_do_not_matter(encode, tmp_path, name):
    (tmp_path / name).write_bytes(encode(card()) + b"\0\0\0\x18ftypmp42" * 500)
    assert_looks_like(tmp_path / name, card())


@pytest.mark.parametrize("format", ["JPEG", "PNG", "HEIF", "WEBP", "BMP", "GIF", "AVIF"])
def test_a_truncated_file_is_an_error_and_never_half_a_picture(encode, street, format):
    content = encode(street.resize((200, 150)), format)
    with pytest.raises(IdrlError, match="damaged"):
        read_photo(content[: len(content) // 2]).render((0, 0, 200, 150), (8, 8))


@pytest.mark.parametrize(
    "content",
    [b"%PDF-1.7\n", b"<!doctype html>404", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n"],
)
def test_other_content_is_not_a_photo(content):
    assert refusal(content) == ErrorCode.NOT_A_PHOTO


def test_each_other_failure_has_its_own_code(tmp_path):
    assert refusal(b"") == ErrorCode.EMPTY_FILE
    assert refusal(tmp_path / "absent.jpg") == ErrorCode.NOT_FOUND
    assert refusal(tmp_path) == ErrorCode.UNREADABLE
    assert refusal(np.zeros((4, 4, 3), np.float32)) == ErrorCode.NOT_A_PHOTO
    assert refusal(Image.new("F", (4, 4))) == ErrorCode.NOT_A_PHOTO


@given(
    st.sampled_from(["JPEG", "PNG", "GIF", "WEBP", "BMP"]),
    st.integers(0, 400),
    st.binary(max_size=6),
)
@pytest.mark.filterwarnings("ignore")
def test_damage_gives_a_picture_or_our_error(encode, format, place, junk):
    content = encode(card((24, 16)), format)
    try:
        photo = read_photo(content[:place] + junk + content[place + len(junk) :], Limits(1))
        assert photo.render(photo.box, (8, 8)).shape == (8, 8, 3)
    except IdrlError as error:
        assert error.code.status.is_client_error


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header_alone(encode, side):
    content = encode(card(), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    lying = content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    assert refusal(lying) == ErrorCode.TOO_LARGE


def test_both_limits_can_be_set(encode, tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode(card()))
    assert refusal(tmp_path / "a.jpg", Limits(mebibytes=0.0005)) == ErrorCode.TOO_LARGE
    assert refusal(tmp_path / "a.jpg", Limits(megapixels=0.006)) == ErrorCode.TOO_LARGE


def test_an_orientation_tag_without_a_value_is_passed_over(encode):
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHII4x", 8, 1, ExifTags.Base.Orientation, 3, 0, 0)
    assert read_photo(encode(Image.new("RGB", (3, 2)), exif=exif)).size == (3, 2)


def test_a_tiff_field_of_the_wrong_type_is_damage(encode):
    offsets, as_long, as_float = ExifTags.Base.StripOffsets, 4, 11
    tiff = encode(Image.new("RGB", (3, 2)), "TIFF", quality=None)
    tiff = tiff.replace(struct.pack("<HH", offsets, as_long), struct.pack("<HH", offsets, as_float))
    with pytest.raises(IdrlError, match="damaged"):
        read_photo(tiff)


def test_a_16_bit_tiff_whose_zero_is_white_is_read_as_it_looks(encode):
    content = encode(Image.fromarray(np.zeros((8, 8), np.uint16)), "TIFF")
    black_is_zero = b"\x06\x01\x03\x00\x01\x00\x00\x00\x01"
    photo = read_photo(content.replace(black_is_zero, black_is_zero[:-1] + b"\x00"))
    assert photo.render(photo.box, (8, 8)).min() == 255


def test_a_12_bit_tiff_is_read_as_it_looks(encode):
    content = encode(Image.fromarray(np.full((8, 8), 0xFFFF, np.uint16)), "TIFF")
    sixteen_bits = b"\x02\x01\x03\x00\x01\x00\x00\x00\x10"
    assert sixteen_bits in content
    photo = read_photo(content.replace(sixteen_bits, sixteen_bits[:-1] + b"\x0c"))
    assert photo.render(photo.box, (8, 8)).min() == 255
