"""Takes photos out of a request's body: raw bytes, multipart fields or base64 in JSON."""

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pybase64
from pydantic import BaseModel, ConfigDict, ValidationError
from python_multipart.multipart import File, FormParser, parse_options_header

from idrl.core.arrays import Pixels
from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.photos import Limits

MAX_PHOTOS = 32

_BATCH_MEBIBYTES = 64
_WRAPPING_BYTES = 64 * 1024
_BASE64_GROWTH = 1.38
"""Four characters for three bytes, and escaped line breaks."""

_DATA_PREFIX = re.compile(rb"data:[^,]{0,255},")
_FORM = "multipart/form-data"


@dataclass(frozen=True)
class Upload:
    content: Callable[[], bytes | Pixels]
    """Unpacked when its turn comes, so that one photo's fault is its own."""

    name: str | None = None


@dataclass(frozen=True)
class BodyLimit:
    """The most that a request may send."""

    limits: Limits
    base64: bool = False
    batch: bool = False

    @property
    def mebibytes(self) -> float:
        return max(self.limits.mebibytes, _BATCH_MEBIBYTES if self.batch else 0)

    def admit(self, headers: Mapping[str, str]) -> int:
        """The stated size, if the headers give no cause to refuse the body."""
        if headers.get("content-encoding", "identity").lower() != "identity":
            raise IdrlError(ErrorCode.BAD_REQUEST, "send the body without a Content-Encoding")
        self.check(stated := int(headers.get("content-length", 0)))
        return stated

    def check(self, count: int) -> None:
        photo_bytes = int(count / (_BASE64_GROWTH if self.base64 else 1)) - _WRAPPING_BYTES
        if not self.batch:
            self.limits.check_bytes(photo_bytes)
        elif photo_bytes > self.mebibytes * 2**20:
            raise IdrlError(
                ErrorCode.TOO_LARGE,
                f"the request is over the limit of {self.mebibytes:g} MiB; send fewer photos",
            )


class Document(BaseModel):
    """A JSON body. Its texts are read as bytes, which never take more memory than they did."""

    model_config = ConfigDict(allow_inf_nan=False)


class OnePhoto(Document, extra="forbid"):
    """The photo in base64, with or without a `data:` prefix. Options go in the query string."""

    image: bytes


class SeveralPhotos(Document, extra="forbid"):
    """The photos in base64, with or without a `data:` prefix. Options go in the query string."""

    images: list[bytes]


def _media_type(headers: Mapping[str, str]) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def is_json(headers: Mapping[str, str]) -> bool:
    return _media_type(headers) == "application/json"


def is_form(headers: Mapping[str, str]) -> bool:
    return _media_type(headers) == _FORM


def one_photo(headers: Mapping[str, str], body: bytes) -> Upload:
    if is_json(headers):
        return from_base64(read_json(OnePhoto, body).image)
    if not is_form(headers):
        if body.startswith(b"{"):
            raise IdrlError(ErrorCode.BAD_REQUEST, "JSON needs Content-Type: application/json")
        return Upload(lambda: body)
    if len(uploads := _from_form(headers, body)) != 1:
        raise IdrlError(
            ErrorCode.BAD_REQUEST,
            'the form takes one file, in the field "file"; send several to /v1/detect/batch',
        )
    return uploads[0]


def several_photos(headers: Mapping[str, str], body: bytes) -> list[Upload]:
    if is_json(headers):
        return counted([from_base64(text) for text in read_json(SeveralPhotos, body).images])
    if is_form(headers):
        return counted(_from_form(headers, body))
    raise IdrlError(
        ErrorCode.BAD_REQUEST, 'a batch is a form that repeats "file", or JSON {"images": [...]}'
    )


def counted(uploads: list[Upload]) -> list[Upload]:
    if not 1 <= len(uploads) <= MAX_PHOTOS:
        raise IdrlError(ErrorCode.BAD_REQUEST, f"a request takes 1 to {MAX_PHOTOS} photos")
    return uploads


def read_json[T: Document](shape: type[T], body: bytes, most_values: int = 10_000) -> T:
    if not re.match(rb"\s*[{[]", body):
        raise IdrlError(
            ErrorCode.BAD_REQUEST,
            "the body is not JSON; send a photo's own bytes with another content type",
        )
    # Once parsed, a list of empty lists takes thirty times its size.
    if sum(map(body.count, b",[{")) > most_values:
        raise IdrlError(ErrorCode.TOO_LARGE, f"the JSON has over {most_values:,} values")
    try:
        return shape.model_validate_json(body)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
    place = ".".join(map(str, first["loc"]))[:100] or "the body"
    hint = "; options go in the query string" if first["type"] == "extra_forbidden" else ""
    raise IdrlError(ErrorCode.BAD_REQUEST, f"{place}: {first['msg']}{hint}")


def from_base64(text: bytes) -> Upload:
    return Upload(partial(_decode_base64, text))


def _decode_base64(text: bytes) -> bytes:
    prefix = _DATA_PREFIX.match(text)
    try:
        digits = memoryview(text)[prefix.end() if prefix else 0 :]
        return pybase64.b64decode(digits, padded=False, ignorechars=b"= \t\r\n")
    except ValueError as error:
        raise IdrlError(
            ErrorCode.BAD_REQUEST,
            "the image is not base64 of the standard alphabet, with + and /; "
            "send the photo itself, as the server opens no URL or path",
        ) from error


def _from_form(headers: Mapping[str, str], body: bytes) -> list[Upload]:
    uploads: list[Upload] = []
    ends: list[bool] = []

    def on_part(part: object) -> None:
        if not (isinstance(part, File) and part.field_name == b"file"):
            raise IdrlError(
                ErrorCode.BAD_REQUEST,
                'the form takes only files, in the field "file"; options go in the query string',
            )
        memory: Any = part.file_object
        name = (part.file_name or b"").decode(errors="replace")
        uploads.append(Upload(memory.getvalue, name or None))
        counted(uploads)

    try:
        parser = FormParser(
            _FORM,
            on_field=on_part,
            on_file=on_part,
            on_end=partial(ends.append, True),
            boundary=parse_options_header(headers["content-type"])[1].get(b"boundary"),
            config={"MAX_MEMORY_FILE_SIZE": sys.maxsize},  # by default, 1 MB goes to disk
        )
        try:
            parser.write(body)
        finally:
            parser.parser = None  # a cycle, which would hold the photos until a collection
    except ValueError as error:
        raise IdrlError(ErrorCode.BAD_REQUEST, f"the form cannot be read: {error}") from error
    if not ends:
        raise IdrlError(ErrorCode.BAD_REQUEST, "the form is cut short")
    return uploads
