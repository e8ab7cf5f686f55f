"""Composes the detector's training batches: mosaics, scale jitter, empty ground and copy-paste."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
import torch

from idrl.core.arrays import Box, Pixels, Size
from idrl.inference.crops import GREY
from idrl.inference.detector import working_size
from idrl.io.datasets.samples import Sample
from idrl.io.photos import read_photo
from idrl.training.batch import Batch, collate
from idrl.training.canvas import Canvas, log_uniform, placement, shift, shrunk, warp
from idrl.training.colours import relit
from idrl.training.ground import empty_patch, smoothed, spread
from idrl.training.settings import DetectorSettings

_CACHED_PHOTOS = 1600
_CACHED_CUT_OUTS = 4000
_CUT_OUT_SIDE = 200
_CLOSE_UP_ZOOM = 3.5


@dataclass(frozen=True)
class _Piece:
    """An object's mask within its box, at the size that the detector sees its photo."""

    cover: np.ndarray
    x: int
    y: int
    crowd: bool

    @property
    def box(self) -> Box:
        rows, columns = self.cover.shape
        return self.x, self.y, self.x + columns, self.y + rows


class Scenes(torch.utils.data.Dataset[Batch]):
    """The batch for a step depends on the seed and the step alone, so a resumed run repeats it."""

    def __init__(
        self, samples: Sequence[Sample], extras: Sequence[Sample], settings: DetectorSettings
    ) -> None:
        self._samples, self._settings = [*samples, *extras], settings
        weights = np.array([max(len(sample.waste), 1) ** 0.5 for sample in samples])
        self._photo_odds = weights / weights.sum()
        self._extras = range(len(samples), len(self._samples))
        # An object that fills its frame is the hardest to tell from ground.
        self._sheets = [n for n in self._extras if _fills_frame(self._samples[n])]
        weights = 1 + np.isin(self._extras, self._sheets)
        self._extra_odds = weights / weights.sum()
        self._pastable = [
            [(n, k) for n in numbers for k in _whole_objects(self._samples[n])]
            for numbers in (range(len(samples)), self._extras)
        ]

    # The caches are made on first use, because they cannot be pickled for a worker.
    @cached_property
    def _photo(self) -> Callable[[int], tuple[Pixels, list[_Piece]]]:
        return lru_cache(_CACHED_PHOTOS)(self._read)

    @cached_property
    def _cut_out(self) -> Callable[[int, int, float], tuple[Pixels, np.ndarray]]:
        return lru_cache(_CACHED_CUT_OUTS)(self._cut)

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._settings.seed, step])
        count, side = self._settings.batch_size, self._settings.crop
        size = side, side
        if whole := rng.random() < 0.2:  # as served, for objects larger than a crop
            count, size = max(count // 2, 1), (side * 5 // 96 * 32, side * 5 // 128 * 32)
        return collate([self._scene(size, whole, rng) for _ in range(count)])

    def _scene(self, size: Size, whole: bool, rng: np.random.Generator) -> Canvas:
        canvas, (width, height) = Canvas(size), size
        favour = 2 if whole else 0.75
        if self._extras and rng.random() < self._settings.extra_share * favour:
            zoom = rng.uniform(0.9, 1.15) if whole else rng.uniform(0.55, 1)
            number = int(rng.choice(self._extras, p=self._extra_odds))
            self._fill(canvas, (0, 0, width, height), number, zoom, rng)
            return canvas
        if rng.random() < self._settings.bare_share * favour:
            # A sheet that fills the frame is an object, but with something on it, it is a floor.
            sheet = bool(self._sheets) and rng.random() < 0.25
            if self._lay_ground(canvas, sheet, rng):
                for _ in range(rng.choice([1, 1, 2] if sheet else [0, 0, 0, 1, 1, 2])):
                    self._paste(canvas, rng, side=min(size) * log_uniform(0.25, 0.95, rng))
                return canvas
        tiles = [(0, 0, width, height)]
        if not whole and rng.random() < 0.7:
            x, y = (rng.uniform(0.3, 0.7, 2) * size).astype(int).tolist()
            tiles = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
        for tile in tiles:
            number = int(rng.choice(len(self._photo_odds), p=self._photo_odds))
            zoom = 1 if rng.random() < 0.2 else log_uniform(*self._settings.zoom, rng)
            if len(tiles) == 1 and rng.random() < 0.2:
                zoom = log_uniform(1, _CLOSE_UP_ZOOM, rng)
            self._fill(canvas, tile, number, max(zoom, 0.9) if whole else zoom, rng)
        for _ in range(rng.poisson(self._settings.pasted * rng.uniform(0, 2))):
            self._paste(canvas, rng)
        return canvas

    def _fill(
        self,
        canvas: Canvas,
        tile: tuple[int, int, int, int],
        number: int,
        zoom: float,
        rng: np.random.Generator,
    ) -> None:
        """Show part of a photo in `tile`: mostly around one of its objects, else anywhere."""
        pixels, pieces = self._photo(number)
        x0, y0, x1, y1 = tile
        photo, span = np.array(pixels.shape[1::-1]), np.array([x1 - x0, y1 - y0])
        turns = int(rng.integers(4)) if rng.random() < 0.6 else 0
        if span.prod() > photo.prod() * 0.8:  # turned to match a large tile's shape
            turns = turns // 2 * 2 + int((span[0] > span[1]) != (photo[0] > photo[1]))
        view = (span[::-1] if turns % 2 else span) / zoom
        centre = rng.random(2) * photo
        if pieces and rng.random() >= self._settings.ground_share:
            piece = pieces[rng.integers(len(pieces))]
            extent = np.array(piece.cover.shape[::-1])
            slack = np.maximum(view - extent, view * 0.2)
            centre = (piece.x, piece.y) + extent / 2 + rng.uniform(-0.5, 0.5, 2) * slack
        low, high = np.sort([view / 2, photo - view / 2], axis=0)
        centre = np.round(centre.clip(low, high) - view / 2) + view / 2
        tilt = rng.uniform(-0.5, 0.5) if zoom != 1 and rng.random() < 0.25 else 0
        middle = (x0 + x1) / 2, (y0 + y1) / 2
        angle = turns * math.pi / 2 + tilt
        transform = placement(tuple(centre), middle, zoom, angle, rng.random() < 0.5)
        shown = warp(pixels, transform, tile, cv2.INTER_CUBIC if zoom > 0.8 else cv2.INTER_LINEAR)
        canvas.pixels[y0:y1, x0:x1] = relit(shown, rng)
        for piece in pieces:
            canvas.add_layer(piece.cover, transform @ shift(piece.x, piece.y), tile, piece.crowd)

    def _lay_ground(self, canvas: Canvas, sheet: bool, rng: np.random.Generator) -> bool:
        """Fill the frame with bare ground, or with a close-up that fills its own."""
        number = rng.choice(self._sheets) if sheet else rng.integers(len(self._photo_odds))
        pixels, pieces = self._photo(int(number))
        boxes = np.array([piece.box for piece in pieces if not sheet], float).reshape(-1, 4)
        if (patch := empty_patch(pixels, np.add(boxes, (-8, -8, 8, 8)), rng)) is None:
            return False
        zoom = log_uniform(0.8, 1.5 if sheet else _CLOSE_UP_ZOOM * 1.4, rng)
        ground = spread(patch, canvas.size, zoom, rng)
        if not sheet and rng.random() < 0.5:
            ground = smoothed(ground, rng)
        canvas.pixels[:] = relit(ground, rng, strength=1.5)
        if rng.random() < 0.7:  # padded as a photo is, so that the padding marks no object's edge
            width, height = canvas.size - rng.integers(rng.choice([32, 32, 160]), size=2)
            canvas.pixels[height:] = canvas.pixels[:, width:] = GREY
        return True

    def _paste(self, canvas: Canvas, rng: np.random.Generator, side: float | None = None) -> None:
        """Lay an object anywhere, at about its own size; or near the middle, about `side` long."""
        extra = rng.random() < (0.5 if side else 0.3)
        if not (choices := self._pastable[extra] or self._pastable[not extra]):
            return
        chosen = choices[rng.integers(len(choices))]
        if side:
            pixels, cover = self._cut(*chosen, side)
            scale = min(side / max(cover.shape), _CLOSE_UP_ZOOM)
            target = rng.uniform(0.2, 0.8, 2) * canvas.size
        else:
            pixels, cover = self._cut_out(*chosen, _CUT_OUT_SIDE)
            scale = log_uniform(0.12, 1.1, rng) if extra else log_uniform(0.4, 1.2, rng)
            scale = max(scale, min(6 / math.sqrt(cover.sum() / 255 + 1), 1))
            target = rng.random(2) * canvas.size
        pixels, cover = shrunk(pixels, scale), shrunk(cover, scale)
        middle = np.divide(cover.shape[::-1], 2)
        angle, flip = rng.uniform(0, 2 * math.pi), rng.random() < 0.5
        transform = placement(tuple(middle), tuple(target), max(scale, 1), angle, flip)
        canvas.paste(relit(pixels, rng), cover, transform)

    def _read(self, number: int) -> tuple[Pixels, list[_Piece]]:
        sample = self._samples[number]
        photo = read_photo(sample.path)
        size = working_size(photo.size, self._settings.pixels)
        scale = np.divide(size, photo.size)
        pieces = []
        for instance in sample.waste:
            if instance.mask is None:
                continue
            box = np.reshape(instance.mask.box, (2, 2))
            x, y = np.floor(box[0] * scale).astype(int).tolist()
            x1, y1 = np.ceil(box[1] * scale).astype(int).tolist()
            cover: np.ndarray = instance.mask.window().astype(np.uint8) * 255
            if (blur := int(1 / scale.max()) | 1) > 1:
                cover = cv2.blur(cover, (blur, blur))
            transform = np.diag([*scale, 1]) @ shift(*box[0])
            cover = warp(cover, transform, (x, y, x1, y1), cv2.INTER_LINEAR)
            pieces.append(_Piece(cover, x, y, instance.crowd))
        return photo.render(photo.box, size), pieces

    def _cut(self, number: int, index: int, side: float) -> tuple[Pixels, np.ndarray]:
        pixels, pieces = self._photo(number)
        piece = pieces[index]
        rows, columns = piece.cover.shape
        padded = cv2.copyMakeBorder(pixels, 3, 3, 3, 3, cv2.BORDER_REPLICATE)
        around = padded[piece.y + 1 : piece.y + rows + 5, piece.x + 1 : piece.x + columns + 5]
        scale = side / max(around.shape)
        return shrunk(around, scale), shrunk(np.pad(piece.cover, 2), scale)


def _fills_frame(sample: Sample) -> bool:
    return any(i.mask and i.mask.area > 0.8 * math.prod(sample.size) for i in sample.waste)


def _whole_objects(sample: Sample) -> list[int]:
    """The objects that the photo's edge does not cut, and that are large enough to paste."""
    width, height = sample.size
    masks = [(instance.mask, instance.crowd) for instance in sample.waste if instance.mask]
    return [
        index
        for index, (mask, crowd) in enumerate(masks)
        if not crowd
        and mask.area > width * height / 12_000
        and min(*mask.box[:2], width - mask.box[2], height - mask.box[3]) > 0
    ]
