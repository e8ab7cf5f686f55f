"""Writes a video that shows the line, the tracks and the counts."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
from anyascii import anyascii
from PIL import Image, ImageDraw, ImageFont

from idrl.core.arrays import Box, Size
from idrl.core.counting_line import CountingLine
from idrl.io.video import Frame
from idrl.reports.overlay import label_colour

_TICK = Fraction(1, 90_000)


class AnnotatedVideo:
    """H.264 in a fragmented MP4, which plays up to its last few seconds even after a kill."""

    def __init__(self, path: Path, size: Size, rate: float, line: CountingLine) -> None:
        self._line, self._font = line, ImageFont.load_default(max(max(size) // 48, 12))
        self._file = path.open("xb", buffering=0)
        flags = {"movflags": "frag_keyframe+empty_moov", "flush_packets": "1"}
        self._container = av.open(self._file, "w", "mp4", container_options=flags)
        self._stream = self._container.add_stream(
            "libx264", Fraction(rate).limit_denominator(1001), {"preset": "ultrafast", "g": "60"}
        )
        codec = self._stream.cctx
        codec.width, codec.height = (side + side % 2 for side in size)
        codec.pix_fmt, codec.time_base = "yuv420p", _TICK

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file, self._container:
            self._container.mux(self._stream.encode())

    def add(
        self, frame: Frame, boxes: Iterable[tuple[Box, str | None]], counts: Mapping[str, int]
    ) -> None:
        """Each box comes with its label once it has been counted."""
        picture = Image.fromarray(frame.pixels)
        pen = ImageDraw.Draw(picture)
        pen.line(astuple(self._line), "yellow", 2)
        for box, label in boxes:
            colour = label_colour(label) if label else "white"
            pen.rectangle(box, outline=colour, width=3 if label else 1)
            self._write(pen, (box[0], box[3] + 2), label or "", colour)
        rows = [
            f"{label} {count}" for label, count in {"total": sum(counts.values()), **counts}.items()
        ]
        self._write(pen, (6, 4), "   ".join(rows), "white")
        encoded = av.VideoFrame.from_image(picture)
        encoded.pts, encoded.time_base = round(frame.time / _TICK), _TICK
        self._container.mux(self._stream.encode(encoded))

    def _write(
        self, pen: ImageDraw.ImageDraw, at: tuple[float, float], text: str, ink: str
    ) -> None:
        pen.text(at, anyascii(text), ink, self._font, stroke_width=2, stroke_fill="black")
