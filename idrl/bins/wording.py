"""Brings the ways of writing an item's name to one form."""

import re
import unicodedata

_ENDINGS = (r"(?<=..)ies$", "y"), (r"(?<=..)ie$", "y"), (r"(?<=ss|sh|ch|.x|.o)es$", "")


def words(text: str) -> list[str]:
    """Without case, accents or punctuation."""
    parts = unicodedata.normalize("NFKD", text.casefold().replace("&", " and "))
    plain = "".join(part for part in parts if not unicodedata.combining(part))
    return re.findall(r"\w+", re.sub("['\u2019]", "", plain))


def stems(text: str) -> list[str]:
    """The words, with English plurals and their singulars made alike."""
    return [_stem(word) for word in words(text)]


def _stem(word: str) -> str:
    for ending, short in _ENDINGS:
        word = re.sub(ending, short, word)
    return re.sub(r"(?<=..[^s])s$|(?<=.o)e$", "", word)
