"""A batch for the detector. All its pictures' objects are in one list, so no loss needs a loop."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from idrl.training.canvas import Canvas, soft_box


class Batch(NamedTuple):
    pixels: Tensor
    """(N, H, W, 3) uint8."""

    boxes: Tensor
    """(K, 4) float32."""

    masks: Tensor
    """(K, H, W) uint8 cover, out of 255."""

    owners: Tensor
    """(K,) the picture that each object lies in."""

    ignored: Tensor
    """(N, M, 4) boxes of crowds and slivers, which are neither objects nor ground; then zeros."""

    def to(self, device: torch.device) -> Batch:
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))


def collate(canvases: Sequence[Canvas]) -> Batch:
    boxes, masks, owners = [], [], []
    ignored = [[(0.0, 0.0, 0.0, 0.0)] for _ in canvases]
    for number, canvas in enumerate(canvases):
        for layer in canvas.layers:
            if not (box := soft_box(layer.cover)):
                continue
            visible = cv2.sumElems(layer.cover)[0] / 255
            if layer.crowd or visible < min(0.35 * layer.whole_area, 1500):
                ignored[number].append(box)
            else:
                boxes.append(box)
                masks.append(layer.cover)
                owners.append(number)
    unknown = [torch.tensor(each, dtype=torch.float32) for each in ignored]
    return Batch(
        torch.from_numpy(np.stack([canvas.pixels for canvas in canvases])),
        torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4),
        torch.from_numpy(np.array(masks, np.uint8).reshape(-1, *canvases[0].size[::-1])),
        torch.tensor(owners, dtype=torch.int64),
        torch.nn.utils.rnn.pad_sequence(unknown, batch_first=True),
    )
