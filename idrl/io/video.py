"""Upright frames from a file, a camera or a network stream."""

import ssl
import sys
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from idrl.core.arrays import Pixels, Size
from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.stores import is_url

LONGEST_SIDE = 1280
"""Larger frames are shrunk as they are decoded: a second of them is held at a time."""

_TIMEOUT = 10
_UNSTAMPED = {"mpjpeg", "mjpeg", "h264", "hevc"}
"""Formats that carry no time. FFmpeg would take them for 25 frames a second."""


@dataclass(frozen=True)
class Frame:
    pixels: Pixels
    time: float
    """Seconds since the first frame. It only rises."""

    arrival: float
    """Unix time at which it was decoded."""

    full_size: Size
    """Upright, before any shrinking."""

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[0]


class Video:
    """A source that can be opened more than once. Its `name` never holds credentials."""

    def __init__(self, address: str) -> None:
        self._format, self._options = None, dict[str, str]()
        self._address = self.name = address
        if is_url(address):
            # Cameras take passwords in the path and in the query too, so none of it is repeated.
            self.name = f"the {address.partition('://')[0]} stream"
            self._options = {"rtsp_transport": "tcp"}  # UDP loses packets, and smears objects
            # PyAV's wheel looks for them only where Red Hat keeps them.
            if authorities := ssl.get_default_verify_paths().cafile:
                self._options["ca_file"] = authorities
        elif address.startswith("/dev/video") or (address.isdigit() and not Path(address).exists()):
            self.name = f"camera {address}"
            if sys.platform == "darwin":
                self._format, self._options = "avfoundation", {"framerate": "30"}
            else:
                self._format, self._address = (
                    "v4l2",
                    f"/dev/video{address.removeprefix('/dev/video')}",
                )
        elif Path(address).exists():
            self._address = str(Path(address).absolute())  # or `a:b.mp4` would name a protocol
        else:
            raise IdrlError(ErrorCode.NOT_FOUND, f"{address.rpartition('@')[2]} does not exist")
        self.live = bool(self._format) or is_url(address)
        """Until it is opened, and proves to be a recording with an end."""

        self._size: Size | None = None
        """Of the first frame. Later ones are fitted to it, so that the line stays where it is."""

        self.rate = 30.0
        self.duration: float | None = None
        self.damaged = False
        """Whether any of it could not be decoded, or it ended before its stated length."""

    def open(self) -> Generator[Frame]:
        """Connects now, and learns `live`, `rate` and `duration`."""
        try:
            container = av.open(self._address, "r", self._format, self._options, timeout=_TIMEOUT)
        except (av.FFmpegError, ValueError) as error:  # whose text repeats the address
            cause = getattr(error, "strerror", "FFmpeg has no support for it here")
            raise IdrlError(ErrorCode.UNREADABLE, f"cannot open {self.name}: {cause}") from None
        if not container.streams.video:
            container.close()
            raise IdrlError(ErrorCode.BAD_DATA, f"{self.name} holds no video")
        stream = container.streams.video[0]
        self.duration = container.duration / av.time_base if container.duration else None
        self.live &= bool(self._format) or not self.duration
        if 0 < (rate := float(stream.guessed_rate or 0)) <= 1000:  # some state their clock's rate
            self.rate = rate
        return self._frames(container)

    def _frames(self, container: InputContainer) -> Generator[Frame]:
        reformatter, clock, stamp = VideoReformatter(), -1 / self.rate, None
        by_arrival = self.live and container.format.name in _UNSTAMPED
        with container:
            for frame in self._decode(container):
                now = time.monotonic() if by_arrival else frame.time
                # Stamps may be absent, start anew or leap, as where recordings were joined.
                step = 0 if stamp is None or now is None else now - stamp
                clock, stamp = clock + (step if 0 < step < 60 else 1 / self.rate), now
                size = self._size = self._size or (frame.width, frame.height)
                width, height = (round(side * min(LONGEST_SIDE / max(size), 1)) for side in size)
                rgb = reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
                turns = round(frame.rotation / 90)
                pixels = np.ascontiguousarray(np.rot90(rgb[:: _mirror(frame)], turns), np.uint8)
                yield Frame(pixels, clock, time.time(), size[::-1] if turns % 2 else size)

    def _decode(self, container: InputContainer) -> Iterator[av.VideoFrame]:
        video, end = container.streams.video[0], 0.0
        try:
            for packet in container.demux():  # of every stream, as the sound may run longer
                if packet.pts is not None:
                    end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                try:
                    yield from video.decode(packet) if packet.stream is video else ()
                except av.InvalidDataError:
                    self.damaged = True
        except av.FFmpegError:  # the rest cannot be had; what came before still counts
            self.damaged = True
        self.damaged |= end < 0.98 * (self.duration or 0) - 0.5


def _mirror(frame: av.VideoFrame) -> int:
    """−1 where players mirror the frame, of which its `rotation` says nothing."""
    if (stored := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    a, b, _, c, d, *_ = np.frombuffer(bytes(stored), np.int32).tolist()
    return -1 if a * d < b * c else 1
