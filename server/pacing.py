"""Keeps an upload to a pace, and ends one that was answered before it was read."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from idrl.core.errors import ErrorCode, IdrlError

_GRACE_SECONDS = 10
_LEAST_BYTES_A_SECOND = 1024


@dataclass(frozen=True)
class Pacing:
    """Middleware that starts each request's clock, as `state.deadline` in the loop's time."""

    app: ASGIApp
    deadline: float

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        now = asyncio.get_running_loop().time
        scope["state"]["deadline"] = deadline = now() + self.deadline
        headers, due = Headers(scope=scope), now() + _GRACE_SECONDS
        unread = "transfer-encoding" in headers or int(headers.get("content-length", 0)) > 0

        async def paced() -> Message:
            nonlocal due, unread
            try:
                async with asyncio.timeout_at(min(due, deadline) if unread else None):
                    message = await receive()
            except TimeoutError:
                raise IdrlError(
                    ErrorCode.SLOW_UPLOAD, "the upload stalled, or outlasted the deadline"
                ) from None
            earned = len(message.get("body", b"")) / _LEAST_BYTES_A_SECOND
            due, unread = min(due + earned, now() + _GRACE_SECONDS), message.get("more_body", False)
            return message

        async def lingering(message: Message) -> None:
            if unread and message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Connection"] = "close"
            elif unread and not message.get("more_body"):
                # To close on a client that is still sending would reset it, and lose the answer.
                await send({**message, "more_body": True})
                with suppress(IdrlError):
                    while unread:
                        await paced()
                message = {"type": "http.response.body"}
            await send(message)

        await self.app(scope, paced, lingering)
