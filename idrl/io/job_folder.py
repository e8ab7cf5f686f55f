"""A folder job's output: `job.json`, and `results.jsonl` with at most one line for each photo."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.files import read_json, replacing, write_json

FORMAT = 1
"""Rises only if a field changes its meaning. Readers keep or pass over fields they do not know."""

type Record = dict[str, Any]
"""A result with `file`, `time` and `place` added, or an error."""


@dataclass(frozen=True)
class JobFacts:
    input: str
    """The root that the photos were last read from."""

    photos: int
    """How many lines the finished job has."""

    model: str
    labels: list[str]
    """Those that the job keeps."""

    min_detection: float
    min_confidence: float


@dataclass(frozen=True)
class JobFolder:
    path: Path

    @property
    def results(self) -> Path:
        return self.path / "results.jsonl"

    def read_facts(self) -> JobFacts | None:
        """None until a job has started."""
        if not (path := self.path / "job.json").exists():
            return None
        names = [field.name for field in fields(JobFacts)]
        match stored := read_json(path):
            case {"format": int(version)} if version > FORMAT:
                raise IdrlError(ErrorCode.BAD_DATA, f"{path} is from a newer idrl; upgrade idrl")
            case {"format": int()} if all(name in stored for name in names):
                return JobFacts(**{name: stored[name] for name in names})
        raise IdrlError(ErrorCode.BAD_DATA, f"{path} is damaged; delete it and run the job again")

    def write_facts(self, facts: JobFacts) -> None:
        write_json(self.path / "job.json", {"format": FORMAT, **asdict(facts)})

    def lines(self) -> Iterator[Record | None]:
        """Each line's record, or None for one that a crash tore or damaged."""
        if self.results.exists():
            with self.results.open("rb") as file:
                yield from map(_parse, file)

    def rewrite(self, records: Iterable[Record]) -> None:
        with replacing(self.results) as file:
            file.writelines(map(_line, records))

    @contextmanager
    def appending(self) -> Iterator[Callable[[Record], None]]:
        """Gives a function that adds a line at once, and takes it back if only part of it fits."""
        with self.results.open("ab", buffering=0) as file:

            def append(record: Record) -> None:
                end, rest = file.seek(0, os.SEEK_END), _line(record)
                try:
                    while rest:
                        rest = rest[file.write(rest) :]
                except OSError as error:
                    file.truncate(end)
                    raise IdrlError(
                        ErrorCode.UNAVAILABLE,
                        f"cannot write {self.results}: {error.strerror}; "
                        "make room, and the same command goes on",
                    ) from error

            yield append
            os.fsync(file.fileno())


def _line(record: Record) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _parse(line: bytes) -> Record | None:
    try:
        record: Record = json.loads(line)
    except ValueError:
        return None
    match record:
        case {"source": str(), "error": {}} | {"source": str(), "objects": list(), "file": {}}:
            return record if line.endswith(b"\n") else None
    return None
