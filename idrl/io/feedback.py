"""Keeps people's corrections in SQLite: a crop, what the model said, and what they said."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Literal

from idrl.core.arrays import Box
from idrl.core.errors import ErrorCode, IdrlError

FORMAT = 1

type State = Literal["pending", "accepted"]

_APPLICATION = int.from_bytes(b"idrl")
_CREATE = f"""
BEGIN;
CREATE TABLE corrections (
    number INTEGER PRIMARY KEY AUTOINCREMENT, state TEXT NOT NULL DEFAULT 'pending',
    said TEXT NOT NULL, label TEXT, x0 REAL, y0 REAL, x1 REAL, y1 REAL, jpeg BLOB NOT NULL
);
CREATE INDEX by_state ON corrections (state, number);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Correction:
    said: str
    label: str | None
    """None for a bare "wrong". For "right" it equals `said`."""

    box: Box
    """The object within its crop."""

    jpeg: bytes


@dataclass(frozen=True)
class FeedbackStore:
    path: Path
    limit: int = 10_000

    def create(self) -> None:
        """Unless it is there. Only its owner may read it."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch(0o600)
        with self._connected(checked=False) as database:
            if not database.execute("SELECT 1 FROM sqlite_schema").fetchone():
                database.executescript(_CREATE)
        self.read("pending", most=0)

    def add(self, correction: Correction) -> int:
        """Its number, once it is on the disk."""
        said, label, box, jpeg = astuple(correction)
        with self._connected() as database:
            added = database.execute(
                "INSERT INTO corrections (said, label, x0, y0, x1, y1, jpeg) "
                "SELECT ?, ?, ?, ?, ?, ?, ? WHERE (SELECT count(*) FROM corrections) < ? "
                "RETURNING number",
                (said, label, *box, jpeg, self.limit),
            ).fetchall()
        if not added:
            raise IdrlError(ErrorCode.STORE_FULL, "the store of corrections is full")
        return int(added[0][0])

    def read(self, state: State, most: int = -1) -> dict[int, Correction]:
        """By number, the oldest first."""
        with self._connected() as database:
            rows = database.execute(
                "SELECT number, said, label, jpeg, x0, y0, x1, y1 FROM corrections "
                "WHERE state = ? ORDER BY number LIMIT ?",
                (state, most),
            )
            return {n: Correction(said, to, tuple(box), jpeg) for n, said, to, jpeg, *box in rows}

    def review(self, number: int, accept: bool) -> None:
        """A rejected one is erased."""
        change = (
            "UPDATE corrections SET state = 'accepted'" if accept else "DELETE FROM corrections"
        )
        with self._connected() as database:
            if not database.execute(f"{change} WHERE number = ?", [number]).rowcount:
                raise IdrlError(ErrorCode.NOT_FOUND, f"there is no correction {number}")

    @contextmanager
    def _connected(self, checked: bool = True) -> Iterator[sqlite3.Connection]:
        address = f"{self.path.absolute().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, uri=True, autocommit=True)) as database:
                database.execute("PRAGMA secure_delete = ON")
                if checked:
                    self._check(database)
                yield database
        except sqlite3.Error as error:
            raise IdrlError(
                ErrorCode.UNAVAILABLE, f"cannot use {self.path.name}: {error}"
            ) from error

    def _check(self, database: sqlite3.Connection) -> None:
        [(application, version)] = database.execute(
            "SELECT * FROM pragma_application_id, pragma_user_version"
        )
        if application != _APPLICATION:
            raise IdrlError(ErrorCode.BAD_DATA, f"{self.path.name} is not a store of corrections")
        if version > FORMAT:
            raise IdrlError(ErrorCode.BAD_DATA, f"{self.path.name} is from a newer idrl; upgrade")
