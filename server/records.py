"""Gives each request an id, a line in the log and a count in the metrics."""

import logging
import re
import time
import uuid
from dataclasses import dataclass
from http import HTTPStatus

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from idrl.core.errors import ErrorCode, IdrlError

from .failures import failure_response
from .metrics import Metrics

log = logging.getLogger("idrl.server")

_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)


@dataclass(frozen=True)
class Records:
    """Middleware. It records a route's pattern, and nothing that a client wrote but the id."""

    app: ASGIApp
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, began, answered = Request(scope), time.monotonic(), False
        sent_id = request.headers.get("x-request-id", "")
        request.state.id = sent_id if _ID.fullmatch(sent_id) else uuid.uuid4().hex

        async def recorded(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                headers = MutableHeaders(scope=message)
                headers["X-Request-ID"] = request.state.id
                headers["X-Content-Type-Options"] = "nosniff"
                self._record(request, message["status"], time.monotonic() - began)
            await send(message)

        try:
            await self.app(scope, receive, recorded)
        except Exception:
            log.exception("fault", extra={"request_id": request.state.id})
            if not answered:
                fault = IdrlError(ErrorCode.INTERNAL, "the server failed; its log has the cause")
                await failure_response(request, fault)(scope, receive, recorded)

    def _record(self, request: Request, status: int, seconds: float) -> None:
        route = getattr(request.scope.get("route"), "path_format", "other")
        self.metrics.requests.labels(route, int(status)).inc()
        if status == HTTPStatus.OK:
            self.metrics.request_seconds.labels(route).observe(seconds)
        if request.method == "POST" or status >= HTTPStatus.BAD_REQUEST:  # not each probe
            line = {
                "request_id": request.state.id,
                "route": route,
                "status": int(status),
                "error": getattr(request.state, "error", None),
                "key": getattr(request.state, "key", None) or None,
                "ms": round(seconds * 1000, 1),
            }
            log.info("request", extra=line)
