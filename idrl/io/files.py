"""Whole-file reads and writes: a clear error on the way in, never half a file on the way out."""

import hashlib
import json
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import ValidationError

from idrl.core.errors import ErrorCode, IdrlError


@contextmanager
def reading(path: Path, code: ErrorCode = ErrorCode.BAD_DATA) -> Iterator[None]:
    """Turns a failure to open or parse `path` into an error that names it."""
    try:
        yield
    except OSError as error:
        raise IdrlError(code, f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise IdrlError(code, f"{path} is not UTF-8 text; save it as UTF-8") from error
    except ValueError as error:
        raise IdrlError(code, f"{path} is not valid: {error}") from error


@contextmanager
def validating(subject: object, code: ErrorCode = ErrorCode.BAD_OPTION) -> Iterator[None]:
    """Turns pydantic's findings into one line, which names the first wrong field."""
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise IdrlError(code, f"{subject}: {place}: {problem['msg']}") from error


def read_json(path: Path, code: ErrorCode = ErrorCode.BAD_DATA) -> Any:
    with reading(path, code):
        return json.loads(path.read_bytes())


def read_toml(path: Path) -> dict[str, Any]:
    with reading(path, ErrorCode.BAD_OPTION):
        return tomllib.loads(path.read_text("utf-8-sig"))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A draft that takes the place of `path` if the block ends well."""
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(content)


def write_json(path: Path, value: object, indent: int | None = 2) -> None:
    write_atomically(path, (json.dumps(value, indent=indent) + "\n").encode())


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
