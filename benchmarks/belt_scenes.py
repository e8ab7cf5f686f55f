"""Films cut-out litter on a drawn belt, and knows where each piece is in every frame."""

from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageFilter

from idrl.io.datasets.coco import read_coco
from idrl.io.photos import read_photo

WIDTH, HEIGHT, FPS = 640, 480, 30
LINE = WIDTH // 2, 0, WIDTH // 2, HEIGHT
LEAST_BOX, LONGEST = 576, 170
PIECES_IN_VIEW = 7


@dataclass(frozen=True)
class Style:
    name: str
    colour: tuple[int, int, int]
    speed: float
    """Pixels a frame."""

    texture_moves: bool = True
    stops: bool = False
    """With every eighth piece centred on the line, for two seconds, shaking by 3 pixels."""


STYLES = [
    Style("Black, 150 px/s", (38, 38, 40), 5),
    Style("Green, 360 px/s", (25, 95, 60), 12),
    Style("Grey and still, 240 px/s", (120, 120, 118), 8, texture_moves=False),
    Style("Blue, 240 px/s, with stops", (40, 70, 130), 8, stops=True),
]


def cut_outs(coco: Path, count: int, rng: np.random.Generator) -> list[Image.Image]:
    """A random choice among all objects with a box of 576 px², each turned at random."""
    objects = [
        (sample.path, instance.mask)
        for sample in read_coco(coco).samples
        for instance in sample.instances
        if instance.mask and instance.mask.window().size >= LEAST_BOX
    ]
    pieces = []
    for index in rng.permutation(len(objects))[:count]:
        path, mask = objects[index]
        window = mask.window()
        piece = Image.fromarray(read_photo(path).render(mask.box, window.shape[::-1]))
        piece.putalpha(Image.fromarray(window).convert("L"))
        piece = piece.rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC, expand=True)
        piece = piece.crop(piece.getbbox())
        piece.thumbnail((LONGEST, LONGEST))
        pieces.append(piece)
    return pieces


class Scene:
    """The pieces lie on a long strip, apart but at any distance, which slides to the left."""

    def __init__(self, pieces: list[Image.Image], style: Style, rng: np.random.Generator) -> None:
        self.style, self.pieces, self.rng = style, pieces, rng
        boxes, x = [], float(WIDTH)
        for piece in pieces:
            while True:
                x += rng.exponential(WIDTH / PIECES_IN_VIEW / 1.3)
                y = rng.integers(HEIGHT - piece.height)
                x0, y0, x1, y1 = box = round(x), y, round(x) + piece.width, y + piece.height
                if not any(x0 < c and a < x1 and y0 < d and b < y1 for a, b, c, d in boxes):
                    break
            boxes.append(box)
        self.boxes = np.array(boxes)
        centred = (self.boxes[:, 0] + self.boxes[:, 2]) / 2 - LINE[0]
        halts = sorted(centred[3::8]) if style.stops else []
        self.shifts = [0.0]
        while (shift := self.shifts[-1] + style.speed) < self.boxes[:, 2].max():
            if halts and shift >= halts[0]:
                self.shifts += (halts.pop(0) + rng.uniform(-3, 3, 2 * FPS)).tolist()
            else:
                self.shifts.append(shift)

    def boxes_at(self, time: float) -> np.ndarray:
        shift = np.interp(time * FPS, range(len(self.shifts)), self.shifts)
        return self.boxes - (shift, 0, shift, 0)

    def film(self, path: Path) -> None:
        grain = self.rng.normal(128, 25, (HEIGHT, 2 * WIDTH)).clip(0, 255).astype(np.uint8)
        worn = np.asarray(Image.fromarray(grain).filter(ImageFilter.BoxBlur((3, 1))), float) - 128
        belt = np.tile((worn[..., None] + self.style.colour).clip(0, 255).astype(np.uint8), (2, 1))
        with av.open(path, "w") as container:
            stream = container.add_stream("libx264", FPS, {"preset": "ultrafast", "crf": "23"})
            stream.cctx.width, stream.cctx.height = WIDTH, HEIGHT
            for shift in map(round, self.shifts):
                start = shift % (2 * WIDTH) if self.style.texture_moves else 0
                frame = Image.fromarray(belt[:, start : start + WIDTH])
                for piece, (x0, y0, x1, _) in zip(self.pieces, self.boxes.tolist(), strict=True):
                    if x0 - WIDTH < shift < x1:
                        frame.paste(piece, (x0 - shift, y0), piece)
                container.mux(stream.encode(av.VideoFrame.from_image(frame)))
            container.mux(stream.encode())
