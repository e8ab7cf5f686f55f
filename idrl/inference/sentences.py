"""Gives a scheme's lookup a sentence encoder, where the `words` extra is installed."""

import logging
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import batched
from pathlib import Path

import numpy as np

from idrl.bins.lookup import Lookup
from idrl.bins.scheme import Scheme
from idrl.core.arrays import Floats
from idrl.core.errors import ErrorCode, IdrlError
from idrl.inference.graph_cache import CacheEntry
from idrl.inference.model_folder import Graph
from idrl.inference.runtimes import choose_runtime

log = logging.getLogger(__name__)

MODEL = "Xenova/all-MiniLM-L6-v2"
_WIDTH, _MOST_TOKENS = 384, 64
_LONG_LIST = 200
"""A city's list takes seconds to encode. A question is never kept."""


class SentenceEncoder:
    def __init__(self) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(_download("tokenizer.json"))
        self._tokenizer.enable_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        self._graph = Graph.at(Path(_download("onnx/model.onnx")))
        self._network = choose_runtime("auto")(self._graph)

    def __call__(self, texts: Sequence[str]) -> Floats:
        if len(texts) < _LONG_LIST:
            return self._encode(texts)
        cached = CacheEntry(self._graph, (_MOST_TOKENS, list(texts)), "items")
        if stored := cached.read():
            return np.frombuffer(stored, np.float32).reshape(-1, _WIDTH)
        cached.write((vectors := self._encode(texts)).tobytes())
        return vectors

    def _encode(self, texts: Sequence[str]) -> Floats:
        """The mean of each text's token vectors, scaled to unit length."""
        vectors = np.empty((len(texts), _WIDTH), np.float32)
        by_length = sorted(range(len(texts)), key=lambda number: len(texts[number]))
        for numbers in batched(by_length, 64, strict=False):
            encoded = [*self._tokenizer.encode_batch([texts[number] for number in numbers])]
            ids = np.array([each.ids for each in encoded], np.int64)
            mask = np.array([each.attention_mask for each in encoded], np.int64)
            tokens = self._network(input_ids=ids, attention_mask=mask, token_type_ids=0 * ids)
            vectors[list(numbers)] = (tokens["last_hidden_state"] * mask[..., None]).sum(1)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


def load_lookup(scheme: Scheme) -> Lookup:
    if find_spec("tokenizers") and find_spec("huggingface_hub"):
        return Lookup(scheme.items, SentenceEncoder())
    log.info("words are matched by spelling alone; the words extra adds their meaning")
    return Lookup(scheme.items)


def _download(name: str) -> str:
    from httpx2 import HTTPError
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(kept := try_to_load_from_cache(MODEL, name), str):
        return kept
    try:
        return hf_hub_download(MODEL, name)
    except (OSError, HTTPError) as error:
        raise IdrlError(ErrorCode.UNAVAILABLE, f"cannot download {MODEL}: {error}") from error
