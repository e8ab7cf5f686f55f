"""Works on the next items in threads, so that reading and decoding overlap inference."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor

from idrl.inference.cores import usable_cores
from idrl.inference.pipeline import Pipeline

MAX_VIDEO_STREAMS = 8
"""Each has runs of decoded frames waiting for it."""


def spread(pipeline: Pipeline, most: int | None = None) -> Pipeline:
    """A stream for each core, which is faster than sharing every call out among them."""
    return pipeline.with_streams(_streams(most))


def map_ahead[Item, Value](
    function: Callable[[Item], Value], items: Iterable[Item], most: int | None = None
) -> Generator[Value]:
    """Like `map`, in order, and holding only a few items for each stream."""
    threads = _streams(most) + 1  # the spare one decodes while every core is in a network
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(function, items, buffersize=2 * threads)
    finally:
        pool.shutdown(cancel_futures=True)


def _streams(most: int | None) -> int:
    return min(most or usable_cores(), usable_cores())
