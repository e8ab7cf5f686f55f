"""Finds an item's bin from its name: as listed, as mistyped, or by the items most like it."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypedDict

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from idrl.bins.wording import stems, words
from idrl.core.arrays import Floats
from idrl.core.errors import ErrorCode, IdrlError

type Encoder = Callable[[Sequence[str]], Floats]
"""A unit vector for each text. Texts of like meaning lie close."""

LONGEST_QUERY = 200

_SHOWN, _VOTERS = 5, 30
_SPELLING_SHARE = 0.12
_SHARPNESS = 12
_RIDGE = 0.1
_LEAST_LIKENESS = 0.38
_LEAST_VOTE = 0.3
_ASKING = re.compile(
    r"^can (?=i |this )|\b(an?|the|my|our|some|this|that|these|those|i|do|does|should|where|what"
    r"|which|how|to|of|go|goes|put|throw|away|out|get|rid|dispose|is|it|in|with|please)\b"
)


class Match(TypedDict):
    item: str
    bin: str
    likeness: float


class Answer(TypedDict):
    query: str
    bin: str | None
    confidence: float
    needs_review: bool
    matches: list[Match]


class Lookup:
    def __init__(self, items: Sequence[tuple[str, str]], encode: Encoder | None = None) -> None:
        """`items` are names with their bins. Without `encode` it goes by spelling alone."""
        if not items:
            raise IdrlError(ErrorCode.BAD_OPTION, "the scheme lists no item to look up")
        self._items, self._encode = list(dict.fromkeys(items)), encode
        self._names = [" ".join(words(item)) for item, _ in self._items]
        self._listed = defaultdict[object, list[int]](list)
        holders = defaultdict[str, list[int]](list)
        for number, (item, _) in enumerate(self._items):
            for form in _forms(item):
                self._listed[form].append(number)
            for piece in _pieces(item):
                holders[piece].append(number)
        self._holders = {piece: np.array(numbers) for piece, numbers in holders.items()}
        self._lengths = np.array([self._length(_pieces(item)) for item, _ in self._items])

    def warm_up(self) -> None:
        self._likeness("can")

    def which(self, query: str) -> Answer:
        if len(query) > LONGEST_QUERY or not words(query):
            limit = f"name an item, in at most {LONGEST_QUERY} characters"
            raise IdrlError(ErrorCode.BAD_OPTION, limit)
        subject = _ASKING.sub("", " ".join(words(query))).strip() or query
        if same := self._same(query) or self._same(subject) or self._mistyped(query):
            likeness: Floats = np.zeros(len(self._items))
            likeness[list(same)] = list(same.values())
        else:
            likeness, meaning = self._likeness(subject)
        nearest = np.argsort(-likeness, kind="stable")[: min(_VOTERS, (likeness > 0).sum())]
        weights = np.exp(_SHARPNESS * likeness[nearest])
        if not same and meaning is not None:
            # Half the say goes by kernel ridge regression, in which synonyms share one vote.
            among = np.exp(self._vectors[nearest] @ self._vectors[nearest].T - 1)
            among += _RIDGE * np.eye(len(nearest))
            fitted = np.linalg.solve(among, np.exp(meaning[nearest] - 1))
            weights = fitted + weights / weights.sum()
        votes = defaultdict[str, float](float)
        for number, weight in zip(nearest, weights.tolist(), strict=True):
            votes[self._items[number][1]] += weight
        best = max(votes, key=votes.__getitem__, default="")
        known = bool(likeness.max() >= _LEAST_LIKENESS) and votes[best] > 0
        vote = votes[best] / sum(max(each, 0) for each in votes.values()) if known else 0
        return {
            "query": query,
            "bin": best if known else None,
            "confidence": round(vote, 4),
            "needs_review": vote < (1 if same else _LEAST_VOTE),
            "matches": [
                {"item": item, "bin": name, "likeness": round(float(likeness[number]), 4)}
                for number in nearest[:_SHOWN]
                for item, name in [self._items[number]]
            ],
        }

    def _same(self, query: str) -> dict[int, float]:
        listed = next((self._listed[form] for form in _forms(query) if form in self._listed), [])
        return dict.fromkeys(listed, 1)

    def _mistyped(self, query: str) -> dict[int, float]:
        """One slip away from a listed name. A word that the list uses elsewhere is no slip."""
        text = " ".join(words(query))
        if len(text) < 4 or all(stem in self._holders for stem in stems(query)):
            return {}
        near = process.extract(text, self._names, scorer=OSA.distance, score_cutoff=1)
        return {number: 1 - 1 / len(text) for _, _, number in near}

    def _likeness(self, query: str) -> tuple[Floats, Floats | None]:
        """To each item: in all, and in meaning alone."""
        pieces, shared = _pieces(query), np.zeros(len(self._items))
        for piece in pieces & self._holders.keys():
            shared[self._holders[piece]] += self._rarity(piece) ** 2
        likeness: Floats = shared / (self._lengths * self._length(pieces))
        if not self._encode:
            return likeness, None
        meaning = self._vectors @ self._encode([query])[0]
        return _SPELLING_SHARE * likeness + (1 - _SPELLING_SHARE) * meaning, meaning

    @cached_property
    def _vectors(self) -> Floats:
        assert self._encode
        return self._encode(self._names)

    def _rarity(self, piece: str) -> float:
        return math.log(1 + len(self._items) / (1 + len(self._holders.get(piece, ()))))

    def _length(self, pieces: set[str]) -> float:
        return math.hypot(*map(self._rarity, pieces))


def _forms(text: str) -> list[object]:
    """From the most exact to the loosest."""
    return [text.strip().casefold(), tuple(words(text)), frozenset(stems(text))]


def _pieces(text: str) -> set[str]:
    """Its words, and their runs of three letters."""
    padded = [f"<{stem}>" for stem in stems(text)]
    return {*stems(text), *(f"~{w[n : n + 3]}" for w in padded for n in range(len(w) - 2))}
