"""Photos in an object store, through Arrow's file systems."""

import string
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from pyarrow import fs

from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.folders import is_clutter, is_photo_name
from idrl.io.stores import Stamp, read_failure

_PUBLIC_PARAMETERS = {"endpoint_override", "region", "scheme"}


class Bucket:
    """Everything below a URL. Credentials in the URL are used, and never repeated."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            if ":" in (bucket := parts.netloc.rpartition("@")[2]):
                raise ValueError("a secret with a bare slash would be taken for the path")
            self._files, root = fs.FileSystem.from_uri(quote(url, string.punctuation))
        except ValueError:  # whose text repeats the URL
            raise IdrlError(
                ErrorCode.BAD_OPTION,
                "the URL is not of the form s3://BUCKET/PREFIX; percent-encode any credentials",
            ) from None
        self._root = root.rstrip("/")
        query = urlencode(
            [pair for pair in parse_qsl(parts.query) if pair[0] in _PUBLIC_PARAMETERS]
        )
        self.address = parts._replace(
            netloc=bucket, path=parts.path.rstrip("/"), query=query, fragment=""
        ).geturl()

    def photos(self) -> dict[str, Stamp]:
        try:
            entries = self._files.get_file_info(fs.FileSelector(self._root, recursive=True))
        except OSError as error:
            raise read_failure(self.address, error) from error
        photos = {}
        for entry in sorted(entries, key=lambda entry: entry.path):
            name = entry.path.removeprefix(f"{self._root}/")
            *folders, file = name.split("/")
            if entry.is_file and is_photo_name(file) and not any(map(is_clutter, folders)):
                photos[name] = Stamp(entry.size, entry.mtime_ns)
        if not photos:
            raise IdrlError(ErrorCode.NOT_FOUND, f"{self.address} holds no photo")
        return photos

    def read(self, name: str) -> bytes:
        try:
            with self._files.open_input_file(f"{self._root}/{name}") as file:
                content: bytes = file.read()
        except OSError as error:
            raise read_failure(name, error) from error
        except ValueError as error:  # a key that is no path, such as a//b.jpg
            raise IdrlError(ErrorCode.UNREADABLE, f"cannot read {name}: {error}") from error
        return content
