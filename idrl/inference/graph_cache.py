"""Keeps what is made from a graph in the user's cache folder, which saves a new process seconds."""

import gzip
import hashlib
import zlib
from contextlib import suppress

from platformdirs import user_cache_path

from idrl.inference.model_folder import Graph
from idrl.io.files import write_atomically

_MOST_ENTRIES = 8
_GZIP = 16 + zlib.MAX_WBITS


class CacheEntry:
    """Whatever goes wrong with the cache costs only the time to make it again."""

    def __init__(self, graph: Graph, circumstances: object, shelf: str = "graphs") -> None:
        """`circumstances` is all else that the content depends on."""
        key = hashlib.sha256(repr((graph.sha256, circumstances)).encode()).hexdigest()
        self._path = user_cache_path("idrl") / shelf / f"{key}.gz"

    def read(self) -> bytes | None:
        with suppress(OSError, zlib.error):
            stored = self._path.read_bytes()
            return zlib.decompress(stored, _GZIP, len(stored))  # with no copy on the way
        return None

    def write(self, content: bytes) -> None:
        with suppress(OSError):
            write_atomically(self._path, gzip.compress(content, 0))  # gzip is for its checksum
            entries = sorted(self._path.parent.glob("*.gz"), key=lambda path: path.stat().st_mtime)
            for old in entries[:-_MOST_ENTRIES]:
                old.unlink()
