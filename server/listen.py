"""Binds the address and runs the app until it is told to stop."""

import logging
import os
import socket

import uvicorn

from idrl.core.errors import ErrorCode, IdrlError
from idrl.inference.pipeline import Pipeline

from .app import create_app

log = logging.getLogger("idrl.server")


def serve(pipeline: Pipeline, host: str, port: int) -> None:
    """Port 0 takes any free port. The address is logged."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        bound = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        number = getattr(error, "errno", None) or 0
        raise IdrlError(
            ErrorCode.UNAVAILABLE,
            f"cannot listen on {host} port {port}: {os.strerror(number) if number > 0 else error}; "
            "choose another --host or --port",
        ) from error
    # asyncio turns Nagle's algorithm off only on sockets that name TCP; it adds 40 ms to a reply.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound.detach())
    shown = f"[{host}]" if family == socket.AF_INET6 else host
    log.info("serving %s at http://%s:%d", pipeline.manifest.name, shown, listener.getsockname()[1])
    config = uvicorn.Config(create_app(pipeline), log_level="warning", server_header=False)
    with listener:
        uvicorn.Server(config).run([listener])
