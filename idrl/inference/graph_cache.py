"""Keeps compiled graphs in the user's cache folder, which saves a new process seconds."""

import gzip
import hashlib
import zlib
from contextlib import suppress

from platformdirs import user_cache_path

from idrl.inference.model_folder import Graph
from idrl.io.files import write_atomically

_MOST_ENTRIES = 8


class CachedGraph:
    """Whatever goes wrong with the cache costs only the time to compile."""

    def __init__(self, graph: Graph, circumstances: object) -> None:
        """`circumstances` is all else that the compiled form depends on."""
        key = hashlib.sha256(repr((graph.sha256, circumstances)).encode()).hexdigest()
        self._path = user_cache_path("idrl") / "graphs" / f"{key}.gz"

    def read(self) -> bytes | None:
        with suppress(OSError, EOFError, zlib.error):
            return gzip.decompress(self._path.read_bytes())
        return None

    def write(self, compiled: bytes) -> None:
        with suppress(OSError):
            write_atomically(self._path, gzip.compress(compiled, 0))  # gzip is for its checksum
            entries = sorted(self._path.parent.glob("*.gz"), key=lambda path: path.stat().st_mtime)
            for old in entries[:-_MOST_ENTRIES]:
                old.unlink()
