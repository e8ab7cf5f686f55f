"""Gives back what a job took. The runtimes and malloc would each keep their peak for good."""

import ctypes
import platform
from collections.abc import Mapping

import numpy as np

from idrl.inference.network import Network
from idrl.inference.runtimes import CompiledNetwork

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_USUAL_BOXES = 16


class Footprint:
    """What one job took beyond the usual. A usual job's buffers are kept, for speed."""

    def __init__(self, detector_pixels: int) -> None:
        self._usual_samples = 1.25 * 3 * detector_pixels  # a thin strip is padded to far more
        self._swollen: set[CompiledNetwork] = set()

    def note_call(self, network: Network, inputs: Mapping[str, np.ndarray]) -> None:
        many = len(inputs.get("boxes", ())) > _USUAL_BOXES
        large = np.size(inputs.get("pixels", ())) > self._usual_samples
        if (many or large) and isinstance(network, CompiledNetwork):
            self._swollen.add(network)

    def give_back(self) -> None:
        for network in self._swollen:
            network.release_buffers()
        if _GLIBC:
            _GLIBC.malloc_trim(0)
