"""Reads a CSV file as spreadsheets save it."""

import csv
from collections.abc import Sequence
from pathlib import Path

from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.files import reading


def read_table(path: Path, columns: Sequence[str]) -> list[dict[str, str]]:
    """The rows under the first line that names all of `columns`, keyed by lower-case header."""
    with reading(path), path.open(encoding="utf-8-sig", newline="") as file:
        lines = file.readlines()
    for delimiter in ",;\t":
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for row in rows:
            header = [cell.strip().lower() for cell in row]
            if set(columns) <= set(header):
                return [
                    _record(header, cells, f"{path}, line {rows.line_num}")
                    for cells in rows
                    if any(map(str.strip, cells))
                ]
    raise IdrlError(ErrorCode.BAD_DATA, f"{path} has no header row with: {', '.join(columns)}")


def _record(header: list[str], cells: list[str], place: str) -> dict[str, str]:
    if any(map(str.strip, cells[len(header) :])):
        raise IdrlError(ErrorCode.BAD_DATA, f"{place}: more cells than the header has")
    if twice := {name for name in header if name and header.count(name) > 1}:
        raise IdrlError(ErrorCode.BAD_DATA, f"{place}: two columns are named {twice.pop()!r}")
    return dict.fromkeys(header, "") | dict(zip(header, map(str.strip, cells), strict=False))
