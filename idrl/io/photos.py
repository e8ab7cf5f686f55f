"""Reads a photo, and renders any part of it upright, decoding no more pixels than that needs."""

import io
import math
import os
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from pillow_heif import register_heif_opener

from idrl.core.arrays import Box, Pixels, Size
from idrl.core.errors import ErrorCode, IdrlError

register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
warnings.filterwarnings("ignore", "(possibly )?corrupt EXIF", module="PIL")  # it names no photo

type ImageSource = str | os.PathLike[str] | bytes | Image.Image | Pixels | Photo

# Without this list, Pillow hands a PostScript file to Ghostscript.
FORMATS = ("JPEG", "PNG", "HEIF", "WEBP", "TIFF", "BMP", "GIF", "AVIF")

_MALFORMED = IndexError, SyntaxError, TypeError, ValueError, struct.error
"""What Pillow's parsers raise on a field of the wrong type or length."""


@dataclass(frozen=True)
class Limits:
    """The largest photo that is read."""

    megapixels: float = 120
    mebibytes: float = 64

    def __post_init__(self) -> None:
        if not (self.megapixels > 0 and self.mebibytes > 0):
            raise IdrlError(ErrorCode.BAD_OPTION, "the limits on a photo's size must be above 0")

    def check_bytes(self, count: int) -> None:
        if count > self.mebibytes * 2**20:
            raise IdrlError(
                ErrorCode.TOO_LARGE,
                f"the file is over the limit of {self.mebibytes:g} MiB; "
                "shrink it, or raise --max-mebibytes",
            )

    def check_size(self, size: Size) -> None:
        if size[0] * size[1] > self.megapixels * 1e6:
            raise IdrlError(
                ErrorCode.TOO_LARGE,
                f"{size[0]}×{size[1]} pixels is over the limit of {self.megapixels:g} megapixels; "
                "shrink the photo, or raise --max-megapixels",
            )


@dataclass(frozen=True)
class Orientation:
    """What stands the stored pixels upright: swap the axes first, then mirror them."""

    swap: bool = False
    mirror_x: bool = False
    mirror_y: bool = False

    def upright[T: np.generic](self, stored: np.typing.NDArray[T]) -> np.typing.NDArray[T]:
        turned = stored.swapaxes(0, 1) if self.swap else stored
        return turned[:: -1 if self.mirror_y else 1, :: -1 if self.mirror_x else 1]

    def turn_size(self, size: Size) -> Size:
        return (size[1], size[0]) if self.swap else size

    def upright_box(self, box: Box, upright_size: Size) -> Box:
        return self._mirror(self._swap(box), upright_size)

    def stored_box(self, box: Box, upright_size: Size) -> Box:
        return self._swap(self._mirror(box, upright_size))

    def _swap(self, box: Box) -> Box:
        return (box[1], box[0], box[3], box[2]) if self.swap else box

    def _mirror(self, box: Box, size: Size) -> Box:
        x0, y0, x1, y1 = box
        x0, x1 = (size[0] - x1, size[0] - x0) if self.mirror_x else (x0, x1)
        y0, y1 = (size[1] - y1, size[1] - y0) if self.mirror_y else (y0, y1)
        return x0, y0, x1, y1


_EXIF_ORIENTATIONS: dict[object, Orientation] = {
    2: Orientation(mirror_x=True),
    3: Orientation(mirror_x=True, mirror_y=True),
    4: Orientation(mirror_y=True),
    5: Orientation(swap=True),
    6: Orientation(swap=True, mirror_x=True),
    7: Orientation(swap=True, mirror_x=True, mirror_y=True),
    8: Orientation(swap=True, mirror_y=True),
}


class Photo:
    """A photo whose `size`, and every box given to it, refer to the full-size upright picture."""

    def __init__(self, image: Image.Image, name: str | None, jpeg: bytes | None = None) -> None:
        """Given its `jpeg` bytes, the photo is decoded when needed, at the size needed."""
        self.name = name
        self._jpeg = jpeg
        # Decoded before the tag is read: Pillow turns a TIFF as it loads, and removes the tag.
        self._decoded = None if jpeg else _as_it_looks(image)
        self._reduction = 1.0
        self._whole: Pixels | None = None
        self.orientation = _orientation(image)
        self.size = self.orientation.turn_size(image.size)

    @property
    def box(self) -> Box:
        return 0, 0, *self.size

    def render(self, box: Box, size: Size) -> Pixels:
        """The part inside `box`, resampled to `size`."""
        image = self._decode(min((box[2] - box[0]) / size[0], (box[3] - box[1]) / size[1]))
        x0, y0, x1, y1 = (
            edge / self._reduction for edge in self.orientation.stored_box(box, self.size)
        )
        shrinks = (box[2] - box[0]) / self._reduction > size[0]
        part = image.resize(
            self.orientation.turn_size(size),
            Image.Resampling.BILINEAR if shrinks else Image.Resampling.BICUBIC,
            (max(x0, 0), max(y0, 0), min(x1, image.width), min(y1, image.height)),
            reducing_gap=3,
        )
        pixels = np.ascontiguousarray(self.orientation.upright(np.asarray(part)))
        if box == self.box:
            self._whole = pixels
        return pixels

    def preview(self) -> bytes:
        """A JPEG of the whole photo as it was last rendered, which costs no resampling."""
        pixels = self.render(self.box, self.size) if self._whole is None else self._whole
        return to_jpeg(pixels, 70)

    def shrunk(self, side: int) -> Image.Image:
        """The whole photo, with neither side longer than `side`."""
        scale = min(side / max(self.size), 1)
        width, height = (max(round(length * scale), 1) for length in self.size)
        return Image.fromarray(self.render(self.box, (width, height)))

    def _decode(self, allowed_reduction: float) -> Image.Image:
        allowed_reduction = max(allowed_reduction, 1)
        if self._decoded is None or self._reduction > allowed_reduction:
            assert self._jpeg is not None
            with _decoding_errors():
                image = Image.open(io.BytesIO(self._jpeg), formats=["JPEG"])
                width, height = image.size
                wanted = 2 ** min(int(math.log2(allowed_reduction)), 3)
                least = max(width // wanted, 1), max(height // wanted, 1)
                draft = image.draft("RGB", least)
                self._decoded = _as_it_looks(image)
            self._reduction = round(width / draft[1][2]) if draft else 1
        return self._decoded


def read_photo(source: ImageSource, limits: Limits | None = None, name: str | None = None) -> Photo:
    limits = limits or Limits()
    match source:
        case Photo():
            return source
        case str() | os.PathLike():
            return read_photo(_read_file(Path(source), limits), limits, name or os.fspath(source))
        case bytes():
            image = read_header(source, limits)
            with _decoding_errors():
                return Photo(image, name, source if image.format in {"JPEG", "MPO"} else None)
        case Image.Image():
            limits.check_size(source.size)
            if not (source.width and source.height):
                raise IdrlError(ErrorCode.EMPTY_FILE, "the picture has no pixels")
            with _decoding_errors():
                return Photo(source, name)
        case np.ndarray(ndim=3, shape=(_, _, 3)) if source.dtype == np.uint8:
            return read_photo(Image.fromarray(source), limits, name)
    raise IdrlError(
        ErrorCode.NOT_A_PHOTO,
        "a photo is a path, bytes, a PIL image or a uint8 RGB array of shape (height, width, 3)",
    )


def read_header(content: bytes, limits: Limits) -> Image.Image:
    """The photo with no pixel decoded yet, if it is within the limits."""
    limits.check_bytes(len(content))
    if not content:
        raise IdrlError(ErrorCode.EMPTY_FILE, "the file is empty")
    with _decoding_errors():
        image = Image.open(io.BytesIO(content), formats=FORMATS)
    limits.check_size(image.size)
    return image


def _read_file(path: Path, limits: Limits) -> bytes:
    try:
        limits.check_bytes(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        code = ErrorCode.NOT_FOUND if missing else ErrorCode.UNREADABLE
        raise IdrlError(code, f"cannot read {path}: {error.strerror}") from error


@contextmanager
def _decoding_errors() -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        raise IdrlError(
            ErrorCode.NOT_A_PHOTO,
            "the content is not a JPEG, PNG, HEIC, WebP, TIFF, BMP, GIF or AVIF photo, "
            "or is too damaged to be recognised",
        ) from error
    except Image.DecompressionBombError as error:
        raise IdrlError(ErrorCode.TOO_LARGE, str(error)) from error
    except (*_MALFORMED, OSError, EOFError, RuntimeError) as error:
        raise IdrlError(
            ErrorCode.DAMAGED_PHOTO, f"the photo is truncated or damaged: {str(error).strip()}"
        ) from error


def _orientation(image: Image.Image) -> Orientation:
    try:
        tag = image.getexif().get(ExifTags.Base.Orientation)
    except _MALFORMED:  # broken EXIF says nothing about the pixels
        return Orientation()
    return _EXIF_ORIENTATIONS.get(tag, Orientation())


def _as_it_looks(image: Image.Image) -> Image.Image:
    image.load()
    if image.mode in {"I", "F"}:
        raise IdrlError(
            ErrorCode.NOT_A_PHOTO,
            "signed and 32-bit samples have no fixed white; save the photo with 8 or 16 bits",
        )
    if image.mode.startswith("I;16"):
        tags = getattr(image, "tag_v2", {})  # Pillow leaves a TIFF's samples as they are stored
        [bits] = tags.get(ExifTags.Base.BitsPerSample, [16])
        grey = (np.asarray(image) >> bits - 8).astype(np.uint8)
        white_is_zero = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
        image = Image.fromarray(~grey if white_is_zero else grey)
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def to_jpeg(pixels: Pixels, quality: int = 95) -> bytes:
    """With no metadata."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(
        buffer, "JPEG", quality=quality, subsampling=0 if quality >= 95 else 2
    )
    return buffer.getvalue()
