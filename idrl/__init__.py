"""Finds each piece of waste in a photo, outlines it and names its material."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# These libraries report usage unless told not to before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# A time-out of years, as people set to mean none, overflows in httpcore2 2.19. A day does as well.
for _name in "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT":
    if (_seconds := os.environ.get(_name, "")).isdecimal():
        os.environ[_name] = str(min(int(_seconds), 86_400))

if TYPE_CHECKING:
    from idrl.core.errors import ErrorCode, IdrlError
    from idrl.core.result import Classification, Result, WasteObject
    from idrl.inference.pipeline import Pipeline
    from idrl.io.photos import Limits

__all__ = [
    "Classification",
    "ErrorCode",
    "IdrlError",
    "Limits",
    "Pipeline",
    "Result",
    "WasteObject",
]

_HOMES = {
    "Classification": "idrl.core.result",
    "ErrorCode": "idrl.core.errors",
    "IdrlError": "idrl.core.errors",
    "Limits": "idrl.io.photos",
    "Pipeline": "idrl.inference.pipeline",
    "Result": "idrl.core.result",
    "WasteObject": "idrl.core.result",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that `idrl --help` does not wait for NumPy."""
    if name not in _HOMES:
        raise AttributeError(f"module 'idrl' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
