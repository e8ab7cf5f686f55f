"""Works on the next items in threads, so that reading and decoding overlap inference."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor

from idrl.inference.cores import usable_cores
from idrl.inference.pipeline import Pipeline


def spread(pipeline: Pipeline, items: int | None = None) -> Pipeline:
    """A stream for each core, which is faster than sharing every call out; fewer for few items."""
    return pipeline.with_streams(min(items or usable_cores(), usable_cores()))


def map_ahead[Item, Value](
    function: Callable[[Item], Value], items: Iterable[Item]
) -> Generator[Value]:
    """Like `map`, in order, and holding only a few items for each core."""
    threads = usable_cores() + 1  # the spare one decodes while every core is in a network
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(function, items, buffersize=2 * threads)
    finally:
        pool.shutdown(cancel_futures=True)
