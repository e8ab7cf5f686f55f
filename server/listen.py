"""Binds the address and runs the app until it is told to stop."""

import ipaddress
import logging
import math
import os
import signal
import socket
from contextlib import suppress

import uvicorn

from idrl.core.errors import ErrorCode, IdrlError
from idrl.inference.pipeline import Pipeline

from .app import create_app
from .logs import log_as_json
from .settings import KEYS_VARIABLE, Settings

log = logging.getLogger("idrl.server")


def serve(pipeline: Pipeline, host: str, port: int, settings: Settings | None = None) -> None:
    """Takes over the process's log and signals. Port 0 is any free port; the address is logged."""
    settings = settings or Settings()
    app = create_app(pipeline, settings)
    config = uvicorn.Config(
        app,
        http="h11",  # it bounds the size of the headers
        ws="none",
        log_config=None,
        access_log=False,  # it would hold query strings
        server_header=False,
        timeout_graceful_shutdown=math.ceil(settings.deadline) + 1,
    )
    with _listen(host, port, settings) as listener, suppress(KeyboardInterrupt):
        # uvicorn finishes what it accepted, then raises the signal again. Both are a clean end.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        log_as_json()
        log.info(
            "serving %s at http://%s:%d with %d workers; API keys: %d",
            pipeline.manifest.name,
            f"[{host}]" if ":" in host else host,
            listener.getsockname()[1],
            settings.workers,
            len(settings.keys),
        )
        uvicorn.Server(config).run([listener])
    if app.state.service.stuck:  # Python would wait for that thread for ever
        log.error("leaving a stuck inference behind")
        logging.shutdown()
        os._exit(1)


def _listen(host: str, port: int, settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host or None, 0, family, flags=socket.AI_PASSIVE)[0][4][0]
        if not (ipaddress.ip_address(address).is_loopback or settings.keys or settings.public):
            raise IdrlError(
                ErrorCode.BAD_OPTION,
                f"other machines can reach {address}; set {KEYS_VARIABLE}, "
                "or pass --public to let anyone call",
            )
        bound = socket.create_server((address, port), family=family)
    except (OSError, OverflowError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        raise IdrlError(
            ErrorCode.UNAVAILABLE,
            f"cannot listen on {host} port {port}: {os.strerror(number) if number > 0 else error}; "
            "choose another --host or --port",
        ) from error
    # asyncio turns Nagle's algorithm off only on sockets that name TCP; it adds 40 ms to a reply.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound.detach())
