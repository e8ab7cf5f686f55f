"""Where a job's photos lie. Each is named by its path below one root, so the root can move."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.folders import find_photos


class Stamp(NamedTuple):
    """What tells, without reading a file, that it has not changed."""

    size: int
    modified_ns: int


class Store(Protocol):
    @property
    def address(self) -> str:
        """The root, without credentials."""

    def read(self, name: str) -> bytes: ...


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def address(self) -> str:
        return str(self.root)

    def read(self, name: str) -> bytes:
        try:
            return (self.root / name).read_bytes()
        except OSError as error:
            raise read_failure(name, error) from error


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def is_url(address: str) -> bool:
    return "://" in address


def read_failure(name: str, error: OSError) -> IdrlError:
    code = ErrorCode.NOT_FOUND if isinstance(error, FileNotFoundError) else ErrorCode.UNREADABLE
    return IdrlError(code, f"cannot read {name}: {error.strerror or error}")


def open_store(address: str) -> Store:
    if not is_url(address):
        return Folder(Path(address))
    from idrl.io.buckets import Bucket  # needs the report extra

    return Bucket(address)


def list_photos(addresses: Sequence[str], skip: Path) -> tuple[Store, dict[str, Stamp]]:
    """The photos under one object-store URL, or among local paths but not under `skip`."""
    if any(map(is_url, addresses)):
        from idrl.io.buckets import Bucket

        if len(addresses) > 1:
            raise IdrlError(ErrorCode.BAD_OPTION, "an object-store URL must be the only input")
        bucket = Bucket(addresses[0])
        return bucket, bucket.photos()

    # Not resolved: a photo that is reached through a link keeps the name that the user sees.
    paths = [Path(os.path.normpath(Path(address).absolute())) for address in addresses]
    if skip.is_file():
        raise IdrlError(ErrorCode.BAD_OPTION, f"{skip} is a file; --out takes a folder")
    if any(path.resolve().is_relative_to(skip.resolve()) for path in paths):
        raise IdrlError(ErrorCode.BAD_OPTION, f"the photos lie in {skip}; name another --out")
    root = os.path.commonpath(path if path.is_dir() else path.parent for path in paths)
    photos = {}
    for path in find_photos(paths, skip):
        name = str(path).removeprefix(root).replace(os.sep, "/").lstrip("/")
        photos[name] = Stamp(0, 0)
        with suppress(OSError):  # reading it will give the cause
            status = path.stat()
            photos[name] = Stamp(status.st_size, status.st_mtime_ns)
    return Folder(Path(root)), photos
