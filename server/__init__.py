"""The HTTP server."""

from .app import create_app
from .listen import serve
from .settings import Settings

__all__ = ["Settings", "create_app", "serve"]
