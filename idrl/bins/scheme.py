"""A place's bins, and what goes in each: by a photo's labels, and by an item's name."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from idrl.bins.wording import stems, words
from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.labels import tidy_label
from idrl.io.files import read_toml, validating
from idrl.io.tables import read_table

NOT_KNOWN = "not known"

_SHIPPED = Path(__file__).parent / "schemes"
_COLOURS = {"blue": "#1565c0", "green": "#2e7d32", "yellow": "#f9c80e", "brown": "#795548"}
_COLOURS |= {"red": "#c62828", "black": "#212121"}
_GREY = "#5f6368"
# A table says nothing of its bins but their names.
_REST = re.compile(r"garbage|trash|rubbish|landfill|general|residual|refuse", re.IGNORECASE)
_WORDS_ONLY = re.compile(r"hazard|hhw|toxic|batter|food|organic|compost|green", re.IGNORECASE)


class Bin(BaseModel, frozen=True, extra="forbid"):
    colour: str = Field(_GREY, pattern=r"^#[0-9a-fA-F]{6}$")
    advice: str = ""
    photos: list[str] = []
    """Labels, kinds, or both as in "paper cup"."""

    items: list[str] = []


class _Document(BaseModel, extra="forbid"):
    rest: str
    table: str | None = None
    bins: dict[str, Bin]


@dataclass(frozen=True)
class Scheme:
    bins: Mapping[str, Bin]
    rest: str
    """The bin of an object that needs review, or that no bin takes."""

    @classmethod
    def read(cls, source: str | os.PathLike[str]) -> Self:
        """A shipped scheme's name, a TOML file or an `item,bin` table."""
        shipped = {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}
        path = shipped.get(os.fspath(source), Path(source))
        if not path.exists():
            names = " and ".join(shipped)
            raise IdrlError(ErrorCode.NOT_FOUND, f"{path} does not exist; {names} are shipped")
        return cls(*(_from_toml if path.suffix.lower() == ".toml" else _from_table)(path))

    @property
    def items(self) -> list[tuple[str, str]]:
        """Each name with its bin. A name may have several."""
        return [(item, name) for name, each in self.bins.items() for item in each.items]

    @property
    def fingerprint(self) -> str:
        """Changes with what a photo would be given."""
        rules = self.rest, [(name, each.photos) for name, each in self.bins.items()]
        return hashlib.sha256(repr(rules).encode()).hexdigest()[:16]

    def bin_for(self, labels: Sequence[str], kind: str | None, needs_review: bool) -> str:
        """By the closest rule: a label with the kind, the kind, a label. Finer labels are last."""
        if needs_review:
            return self.rest
        finest = labels[::-1]
        rules = [*(f"{label} {kind}" for label in finest), kind, *finest] if kind else finest
        forms = (form for rule in rules for form in (rule, _loose(rule)))
        return next((self._takers[form] for form in forms if form in self._takers), self.rest)

    @cached_property
    def _takers(self) -> dict[str, str]:
        """Each rule's bin, by its loose form and as it is written."""
        written = {rule: name for name, each in self.bins.items() for rule in each.photos}
        return {_loose(rule): name for rule, name in written.items()} | written


def _from_toml(path: Path) -> tuple[dict[str, Bin], str]:
    with validating(path):
        document = _Document.model_validate(read_toml(path))
    bins = dict(document.bins)
    for name, items in (_items(path.parent / document.table) if document.table else {}).items():
        known = bins.get(name) or Bin(colour=_colour(name))
        bins[name] = known.model_copy(update={"items": [*known.items, *items]})
    if document.rest not in bins:
        raise IdrlError(ErrorCode.BAD_OPTION, f"{path}: rest names no bin: {document.rest!r}")
    rules = Counter(rule for each in bins.values() for rule in set(each.photos))
    if twice := [rule for rule, count in rules.items() if count > 1]:
        raise IdrlError(ErrorCode.BAD_OPTION, f"{path}: two bins take photos of {twice[0]!r}")
    return bins, document.rest


def _from_table(path: Path) -> tuple[dict[str, Bin], str]:
    """A photo gets the bin of an item such as "glass bottles", where only one bin lists it."""
    listed = _items(path)
    rules = {name: set(map(_loose, items)) for name, items in listed.items()}
    owners = Counter(rule for each in rules.values() for rule in each)
    bins = {
        name: Bin(
            colour=_colour(name),
            items=items,
            photos=[]
            if _WORDS_ONLY.search(name)
            else sorted(r for r in rules[name] if owners[r] == 1),
        )
        for name, items in listed.items()
    }
    rests = [name for name in bins if _REST.search(name) and not _WORDS_ONLY.search(name)]
    rests = [name for name in rests if "recycl" not in name.casefold()]
    return bins, max(rests, key=lambda name: len(listed[name]), default=NOT_KNOWN)


def _loose(rule: str) -> str:
    return " ".join(stems(rule)) or rule


def _items(path: Path) -> dict[str, list[str]]:
    """By bin. Names that differ only in case or spacing are one bin."""
    names, items = dict[str, str](), dict[str, list[str]]()
    for row in read_table(path, ("item", "bin")):
        item = tidy_label(row["item"]) or ""
        if not (words(item) and row["bin"]):
            given = row["item"] or row["bin"]
            raise IdrlError(ErrorCode.BAD_DATA, f"{path}: the row {given!r} lacks its item or bin")
        name = names.setdefault(" ".join(row["bin"].casefold().split()), row["bin"])
        items.setdefault(name, []).append(item)
    if not items:
        raise IdrlError(ErrorCode.BAD_DATA, f"{path} lists no item")
    return items


def _colour(name: str) -> str:
    return next((_COLOURS[word] for word in words(name) if word in _COLOURS), _GREY)
