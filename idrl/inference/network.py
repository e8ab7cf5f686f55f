"""What the pipeline asks of PyTorch, ONNX Runtime and OpenVINO alike."""

from typing import Protocol

import numpy as np


class Network(Protocol):
    """Named arrays in, named arrays out. Safe to call from several threads."""

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]: ...
