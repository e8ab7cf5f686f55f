"""Decides who may call: by API key, or where there is none, by `Host` and `Origin`."""

import hashlib
import hmac
import ipaddress
import math
import time
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

import limits
from fastapi import Depends, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from idrl.core.errors import ErrorCode, IdrlError

from .failures import RateLimited, failure_response
from .settings import Settings


class Keys:
    """Knows each key by its place in the list, from 1, so that nothing else need hold one."""

    def __init__(self, settings: Settings) -> None:
        self._digests = [digest(key) for key in settings.keys]
        self._rate = limits.parse(settings.rate_limit)
        self._limiter = limits.strategies.MovingWindowRateLimiter(limits.storage.MemoryStorage())

    def identify(self, key: str | None) -> int | None:
        """None for a stranger. A server without keys knows everyone as 0."""
        if not self._digests:
            return 0
        sent = digest(key or "")
        matches = [hmac.compare_digest(sent, known) for known in self._digests]
        return matches.index(True) + 1 if any(matches) else None

    def charge(self, number: int) -> None:
        """Counts one request against the key's rate."""
        if number and not self._limiter.hit(self._rate, str(number)):
            wait = self._limiter.get_window_stats(self._rate, str(number)).reset_time - time.time()
            raise RateLimited(f"this key is limited to {self._rate}", max(math.ceil(wait), 1))


def digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogateescape")).digest()  # equal lengths


def require_key(request: Request, key_in_body: str | None = None) -> None:
    if request.state.key is None and key_in_body:
        request.state.key = request.app.state.keys.identify(key_in_body)
    if request.state.key is None:
        raise IdrlError(
            ErrorCode.UNAUTHORIZED,
            "the API key is missing or wrong; send it as Authorization: Bearer KEY",
        )


def admit_key(request: Request, key_in_body: str | None = None) -> None:
    """Lets a request do work, if its key is known and within its rate."""
    require_key(request, key_in_body)
    request.app.state.keys.charge(request.state.key)


async def _known(request: Request) -> None:
    require_key(request)


async def _admitted(request: Request) -> None:
    admit_key(request)


KNOWN, ADMITTED = Depends(_known), Depends(_admitted)


@dataclass(frozen=True)
class Guard:
    """Middleware that notes whose key a request bears, and turns other sites' pages away."""

    app: ASGIApp
    settings: Settings
    keys: Keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)
        request.state.key = self.keys.identify(_take_key(request))
        if not self.settings.keys and (objection := self._objection(request)):
            response = failure_response(request, IdrlError(ErrorCode.FORBIDDEN, objection))
            return await response(scope, receive, send)
        await self.app(scope, receive, send)

    def _objection(self, request: Request) -> str | None:
        host, origin = request.headers.get("host", "localhost"), request.headers.get("origin")
        if not ("*" in self.settings.allow_host or self._is_ours(host)):
            return "this server does not answer to that Host; name it with --allow-host"
        own = {f"http://{host}".lower(), f"https://{host}".lower(), None}
        if origin not in own and not {origin, "*"} & set(self.settings.allow_origin):
            return "pages from that Origin may not call this server; name it with --allow-origin"
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point a name of its own at this server, but not an IP address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name not in {"localhost", *map(str.lower, self.settings.allow_host)}:
                ipaddress.ip_address(name)
        except ValueError:
            return False
        return True


def _take_key(request: Request) -> str | None:
    """The key that was sent. It leaves the query string, so that nothing later can record it."""
    query = request.query_params
    if "api_key" in query:
        others = [pair for pair in query.multi_items() if pair[0] != "api_key"]
        request.scope["query_string"] = urlencode(others).encode()
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    return request.headers.get("x-api-key", query.get("api_key"))
