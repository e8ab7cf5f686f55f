"""Admits a request, queues it for a worker, and drops it when its client or its time is gone."""

import asyncio
import io
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import Depends, Request, Response
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from idrl.core.errors import ErrorCode, IdrlError
from idrl.inference.pipeline import Pipeline

from .admission import PixelRoom, Room
from .failures import failure_response
from .job import Job
from .metrics import Metrics
from .settings import Settings
from .uploads import BodyLimit

type Work = Callable[[Job, bytes], object]
"""From a request's body to a response, or to what is sent as JSON."""

_PIXELS_A_WORKER = 32_000_000
_LARGEST_UPLOADS = 4
_STRANGERS_SHARE = 0.5
"""A key that is in the body is unknown until that is read. Such requests cannot fill the server."""


class Service:
    def __init__(self, pipeline: Pipeline, settings: Settings) -> None:
        self.pipeline, self._settings = pipeline.with_streams(settings.streams), settings
        self.metrics = Metrics(pipeline.manifest.labels)
        self._threads = ThreadPoolExecutor(settings.workers, "idrl")
        self._free_workers = asyncio.Semaphore(settings.workers)
        self._waiting = 0
        self._running: set[Job] = set()
        self._requests = Room("requests", settings.workers + settings.queue)
        largest = BodyLimit(pipeline.limits, batch=True).mebibytes * 2**20
        self._bytes = Room("uploads", _LARGEST_UPLOADS * largest)
        self._pixels = PixelRoom(_PIXELS_A_WORKER * settings.workers)
        self.metrics.waiting.set_function(lambda: self._waiting)
        self.metrics.running.set_function(lambda: len(self._running))
        self.metrics.upload_bytes.set_function(lambda: self._bytes.held)

    def start(self) -> None:
        self._warm = self._threads.submit(self.pipeline.warm_up)

    async def stop(self) -> None:
        while self._running and not self.stuck:
            await asyncio.sleep(0.05)
        self._threads.shutdown(wait=False)

    @property
    def stuck(self) -> bool:
        since = time.monotonic() - self._settings.stuck_after
        return any(job.last_step < since for job in self._running)

    def require_healthy(self) -> None:
        if self.stuck:
            raise IdrlError(ErrorCode.UNAVAILABLE, "an inference is stuck; restart the server")

    def require_ready(self) -> None:
        self.require_healthy()
        if not self._warm.done():
            raise IdrlError(ErrorCode.UNAVAILABLE, "the model is being compiled")
        if failure := self._warm.exception():
            raise IdrlError(ErrorCode.UNAVAILABLE, f"the model failed to compile: {failure}")

    async def answer(
        self, request: Request, work: Work, *, base64: bool, batch: bool = False
    ) -> Response:
        """An upload is admitted by its stated size, but holds only the bytes that have come.

        So a client that sends slowly takes neither room nor a place in the queue from others.
        """
        limit = BodyLimit(self.pipeline.limits, base64, batch)
        share = _STRANGERS_SHARE if request.state.key is None else 1
        stated = limit.admit(request.headers)
        self._requests.check(1, share)
        self._bytes.check(stated, share)

        job = Job(self.pipeline, self._pixels, self.metrics)
        with self._bytes.claim(share) as take_bytes, self._requests.claim(share) as take_place:
            with io.BytesIO() as buffer:
                async for chunk in request.stream():
                    limit.check(buffer.tell() + len(chunk))
                    take_bytes(len(chunk))
                    buffer.write(chunk)
                body = buffer.getvalue()
            job.lap("upload")
            take_place(1)
            return await self._wait(request, job, lambda: self._respond(request, job, work, body))

    async def _wait(self, request: Request, job: Job, respond: Callable[[], Response]) -> Response:
        working = asyncio.create_task(self._on_a_worker(job, respond, request.state.deadline))
        hang_up = asyncio.ensure_future(request.receive())
        try:
            async with asyncio.timeout_at(request.state.deadline):
                await asyncio.wait([working, hang_up], return_when=asyncio.FIRST_COMPLETED)
            if working.done():
                return working.result()
            raise ClientDisconnect
        except TimeoutError:
            raise IdrlError(
                ErrorCode.TIMED_OUT,
                f"the request took over {self._settings.deadline:g} s; "
                "send less at once, or raise --deadline",
            ) from None
        finally:
            job.abandoned = True
            working.cancel()
            hang_up.cancel()

    async def _on_a_worker(
        self, job: Job, respond: Callable[[], Response], deadline: float
    ) -> Response:
        loop = asyncio.get_running_loop()
        self._waiting += 1
        try:
            # Were it to wait longer, a busy server would start every job too late to finish it.
            async with asyncio.timeout((deadline - loop.time()) / 2):
                await self._free_workers.acquire()
        except TimeoutError:
            raise IdrlError(
                ErrorCode.OVERLOADED, "no worker came free in time; try again"
            ) from None
        finally:
            self._waiting -= 1

        def free_worker(_: object) -> None:
            self._running.remove(job)
            self._free_workers.release()

        job.lap("queue")
        self._running.add(job)
        response = loop.run_in_executor(self._threads, respond)
        response.add_done_callback(free_worker)
        return await asyncio.shield(response)  # the worker is busy until the job has noticed

    def _respond(self, request: Request, job: Job, work: Work, body: bytes) -> Response:
        """Failures end here: a traceback that left the thread would keep the photo in memory."""
        try:
            answer = work(job, body)
        except IdrlError as error:
            return failure_response(request, error)
        except ClientDisconnect:
            return Response()
        finally:
            job.footprint.give_back()
        if not isinstance(answer, Response):
            answer = Response(to_json(answer), media_type="application/json")
        job.lap("encode")
        for stage, seconds in job.seconds.items():
            self.metrics.stage_seconds.labels(stage).observe(seconds)
        return answer


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Serving = Annotated[Service, Depends(_service)]
