"""The HTTP server."""

from .app import create_app
from .listen import serve

__all__ = ["create_app", "serve"]
