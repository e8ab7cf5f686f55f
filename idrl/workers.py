"""Maps a function over items, in local processes or on a Ray cluster. Only the driver writes."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from itertools import islice
from queue import SimpleQueue
from typing import Any, Protocol, Self

from tqdm import tqdm

from idrl.core.errors import ErrorCode, IdrlError

type Start[Item, Value] = Callable[[int], Callable[[Item], Value]]
"""Run once in each worker, with the worker's number; gives the function. It must pickle."""

_RAY_PATIENCE = 300
"""Seconds that a cluster may take to find room for a worker and start it."""


@dataclass(frozen=True)
class Failure:
    """Stands for the value of an item that raised, ran out of time, or killed two workers."""

    reason: str


class Workers[Item, Value]:
    """`count` workers. One that dies is replaced, and its item is tried once more."""

    def __init__(
        self,
        start: Start[Item, Value],
        count: int,
        *,
        cluster: Cluster | None = None,
        timeout: float | None = None,
    ) -> None:
        self.count, self._start, self._timeout = count, start, timeout
        self._hire: Callable[[], _Worker] = cluster.hire if cluster else _Process
        self._hired: dict[int, _Worker] = {}
        self._idle: SimpleQueue[int] = SimpleQueue()
        for number in range(count):
            self._idle.put(number)
        self._threads = ThreadPoolExecutor(count)
        self._staffing, self._closed = threading.Lock(), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._staffing:
            self._closed = True
            for worker in self._hired.values():
                worker.kill()
        self._threads.shutdown(cancel_futures=True)

    def map(self, items: Iterable[Item]) -> Iterator[tuple[Item, Value | Failure]]:
        """Each item with its value, as they finish. An item is drawn only when a worker is free."""
        waiting = iter(items)
        running: dict[Future[Value | Failure], Item] = {}
        while True:
            for item in islice(waiting, self.count - len(running)):
                running[self._threads.submit(self._run, item)] = item
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()

    def _run(self, item: Item) -> Value | Failure:
        number = self._idle.get()
        try:
            for _ in range(2):
                try:
                    value: Value | Failure = self._ready(number).call("run", self._timeout, item)
                    return value
                except TimeoutError:
                    self._dismiss(number)
                    return Failure(f"stopped after {self._timeout:g} s")
                except _Died:
                    self._dismiss(number)
            return Failure("its worker died twice, perhaps for want of memory")
        finally:
            self._idle.put(number)

    def _ready(self, number: int) -> _Worker:
        with self._staffing:
            if self._closed:
                raise _Died
            if worker := self._hired.get(number):
                return worker
            worker = self._hired[number] = self._hire()
        try:
            failure = worker.call("start", worker.patience, self._start, number)
        except TimeoutError:
            failure = Failure("the cluster found no room for it")
        if failure:
            raise IdrlError(ErrorCode.UNAVAILABLE, f"a worker could not start: {failure.reason}")
        return worker

    def _dismiss(self, number: int) -> None:
        with self._staffing:
            if worker := self._hired.pop(number, None):
                worker.kill()


class Cluster:
    """A connection to a running Ray cluster. Each worker gets `cores`, and a GPU if it has any."""

    def __init__(self, address: str, cores: int = 1) -> None:
        if address in {"", "local"}:  # for which Ray would start a cluster
            raise IdrlError(ErrorCode.BAD_OPTION, "--ray takes the address of a running cluster")
        import ray

        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise IdrlError(ErrorCode.UNAVAILABLE, f"no Ray at {address}: {error}") from error
        resources = ray.cluster_resources()
        gpus, by_cores = int(resources.get("GPU", 0)), int(resources.get("CPU", 0)) // cores
        if not by_cores:
            raise IdrlError(ErrorCode.UNAVAILABLE, f"Ray at {address} has under {cores} CPUs")
        self.capacity = min(gpus or by_cores, by_cores)
        """How many workers it can hold."""
        # Else each worker would size its threads by all the cores of its node.
        share = {"env_vars": {"PYTHON_CPU_COUNT": str(cores)}}
        actor = ray.remote(num_cpus=cores, num_gpus=min(gpus, 1), runtime_env=share)
        self._actor: Any = actor(_Host)

    def hire(self) -> _Worker:
        return _Actor(self._actor.remote())


class _Died(Exception):
    pass


class _Worker(Protocol):
    patience: float | None

    def call(self, method: str, timeout: float | None, *arguments: object) -> Any:
        """A method of the worker's `_Host`. Raises `TimeoutError` or `_Died`."""

    def kill(self) -> None: ...


class _Host:
    """What lives in a worker. It returns errors as text, since not every exception pickles."""

    def start(self, start: Start[Any, Any], number: int) -> Failure | None:
        try:
            self._function = start(number)
        except Exception as error:
            return _failure(error)
        return None

    def run(self, item: object) -> object:
        try:
            return self._function(item)
        except (Exception, SystemExit) as error:
            return _failure(error)


def _failure(error: BaseException) -> Failure:
    return Failure(
        str(error) if isinstance(error, IdrlError) else f"{type(error).__name__}: {error}"
    )


class _Process:
    patience: float | None = None

    def __init__(self) -> None:
        spawn = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(1, spawn, initializer=_follow_driver)

    def call(self, method: str, timeout: float | None, *arguments: object) -> Any:
        try:
            return self._pool.submit(_call_host, method, *arguments).result(timeout)
        except BrokenProcessPool as error:
            raise _Died from error

    def kill(self) -> None:
        self._pool.kill_workers()


_HOST = _Host()


def _call_host(method: str, *arguments: object) -> object:
    return getattr(_HOST, method)(*arguments)


def _follow_driver() -> None:
    """Leave Ctrl-C and stdout to the driver, and end when it does, even by `kill -9`."""

    def watch() -> None:
        if driver := multiprocessing.parent_process():
            driver.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leak
    threading.Thread(target=watch, daemon=True).start()


class _Actor:
    patience: float | None = _RAY_PATIENCE

    def __init__(self, handle: Any) -> None:
        self._handle = handle

    def call(self, method: str, timeout: float | None, *arguments: object) -> Any:
        import ray

        try:
            return ray.get(getattr(self._handle, method).remote(*arguments), timeout=timeout)
        except ray.exceptions.GetTimeoutError:
            raise TimeoutError from None
        except ray.exceptions.RayError as error:
            raise _Died from error

    def kill(self) -> None:
        import ray

        ray.kill(self._handle)
