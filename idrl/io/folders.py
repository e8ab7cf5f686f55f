"""Finds the photos among the files and folders that a user names."""

import errno
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from pathlib import Path

from idrl.core.errors import ErrorCode, IdrlError

PHOTO_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg", ".mpo"}
    | {".png", ".tif", ".tiff", ".webp"}
)
OUTPUT_MARK = ".idrl-output"
"""Lies in a folder of pictures that idrl drew, which a search for photos then passes over."""


def is_clutter(name: str) -> bool:
    """Hidden files, and what archivers leave beside the real ones."""
    return name.startswith(".") or name == "__MACOSX"


def is_photo_name(name: str) -> bool:
    return not is_clutter(name) and Path(name).suffix.lower() in PHOTO_SUFFIXES


def photos_under(folder: Path, skip: Path | None = None) -> Iterator[Path]:
    """In a fixed order, leaving out `skip`. Links are followed, and no folder is entered twice."""
    entered = {skip.resolve()} if skip else set()

    def refuse(error: OSError) -> None:
        raise IdrlError(ErrorCode.UNREADABLE, f"cannot list {error.filename}: {error.strerror}")

    for parent, folders, files in folder.walk(on_error=refuse, follow_symlinks=True):
        if (real := parent.resolve()) in entered or (OUTPUT_MARK in files and parent != folder):
            folders.clear()
            continue
        entered.add(real)
        folders[:] = sorted(name for name in folders if not is_clutter(name))
        photos = (parent / name for name in sorted(files) if is_photo_name(name))
        yield from filterfalse(_is_loop, photos)


def find_photos(paths: Iterable[Path], skip: Path | None = None) -> list[Path]:
    """A file that is named outright counts as a photo, whatever its extension."""
    photos = []
    for path in paths:
        if not path.exists():
            raise IdrlError(ErrorCode.NOT_FOUND, f"{path} does not exist")
        found = list(photos_under(path, skip)) if path.is_dir() else [path]
        if not found:
            raise IdrlError(ErrorCode.NOT_FOUND, f"{path} holds no photo")
        photos += found
    return photos


def _is_loop(path: Path) -> bool:
    """Unlike a broken link, a link to itself stands for no photo that has gone missing."""
    try:
        path.stat()
    except OSError as error:
        return error.errno == errno.ELOOP
    return False
