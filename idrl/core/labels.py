"""One spelling for labels that read alike."""

import unicodedata


def tidy_label(label: str | None) -> str | None:
    """macOS splits accents off, and spaces vary. A blank label is None."""
    return " ".join(unicodedata.normalize("NFC", label or "").split()) or None
