"""Reads a CSV file as spreadsheets save it."""

import csv
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.files import reading


def read_table(path: Path, columns: Sequence[str]) -> list[dict[str, str]]:
    """The rows under the first line that names all of `columns`, keyed by lower-case header."""
    with reading(path), path.open(encoding="utf-8-sig", newline="") as file:
        lines = file.readlines()
    for delimiter in ",;\t":
        rows = _rows(lines, delimiter)
        for _, row in rows:
            header = [cell.strip().lower() for cell in row or ()]
            if set(columns) <= set(header):
                return [
                    _record(header, cells, f"{path}, line {number}")
                    for number, cells in rows
                    if cells is None or any(map(str.strip, cells))
                ]
    raise IdrlError(ErrorCode.BAD_DATA, f"{path} has no header row with: {', '.join(columns)}")


def _rows(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str] | None]]:
    """Each row's first line and its cells, or at last None, where a stray quote takes in lines."""
    reader = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    rows, first = reader(lines), 0
    try:
        for cells in rows:
            if rows.line_num > first + 1:
                next(reader(lines[first : rows.line_num], strict=True))
            yield first + 1, cells
            first = rows.line_num
    except csv.Error:
        yield first + 1, None


def _record(header: list[str], cells: list[str] | None, place: str) -> dict[str, str]:
    if cells is None:
        raise IdrlError(ErrorCode.BAD_DATA, f'{place}: a cell opens with " and is not closed')
    if any(map(str.strip, cells[len(header) :])):
        raise IdrlError(ErrorCode.BAD_DATA, f"{place}: more cells than the header has")
    if twice := {name for name in header if name and header.count(name) > 1}:
        raise IdrlError(ErrorCode.BAD_DATA, f"{place}: two columns are named {twice.pop()!r}")
    return dict.fromkeys(header, "") | dict(zip(header, map(str.strip, cells), strict=False))
