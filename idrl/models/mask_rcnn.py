"""Mask R-CNN (He et al. 2017) for one class, as the three networks that are exported.

It differs from torchvision's where that loses small objects or time: the proposal score is trained
on every location and counts towards the final score, regions are pooled from the finest level with
exact alignment, and masks are drawn in a frame around the box, with the pixels in view.
Boxes are (N, 4) float32, x0 y0 x1 y1 in pixels of the network's input.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import Conv2dNormActivation, roi_align

from idrl.models.backbone import Backbone
from idrl.models.pixels import standardise

WIDTHS = 64, 96, 128, 128
MASK_SIDE = 28
CANDIDATES = 1500
"""An object lights up about ten locations, and a photo may give a hundred objects."""


class Pyramid(nn.Module):
    """A feature pyramid (Lin et al. 2017) that is wider where its maps are small and cheap."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.sideways = nn.ModuleList(map(_projection, channels, WIDTHS, strict=True))
        self.downwards = nn.ModuleList(map(_projection, WIDTHS[1:], WIDTHS[:-1], strict=True))
        self.blend = nn.ModuleList(Conv2dNormActivation(width, width) for width in WIDTHS)

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        merged: list[Tensor] = []
        for index in reversed(range(len(levels))):
            features = self.sideways[index](levels[index])
            if merged:
                coarser = self.downwards[index](merged[0])
                features = features + F.interpolate(coarser, scale_factor=2)
            merged.insert(0, self.blend[index](features.relu()))
        return merged


class Proposer(nn.Module):
    """The backbone, the pyramid and the region proposal network: one square anchor a location."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone
        self.pyramid = Pyramid(backbone.channels)
        self.towers = nn.ModuleList(Conv2dNormActivation(width, width) for width in WIDTHS)
        self.outputs = nn.ModuleList(nn.Conv2d(width, 5, 1) for width in WIDTHS)
        for name, parameter in self.outputs.named_parameters():
            nn.init.normal_(parameter, std=0.01)
            if name.endswith("bias"):
                parameter.data[0] = -5.5

    def everywhere(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The finest features, (A, 4) anchors, and their (N, A) logits and (N, A, 4) deltas."""
        levels = self.pyramid(self.backbone(standardise(pixels)))
        outputs, anchors = [], []
        for level, tower, output, stride in zip(
            levels, self.towers, self.outputs, self.backbone.strides, strict=True
        ):
            outputs.append(output(tower(level)).flatten(2))
            anchors.append(_anchors(level, stride))
        joined = torch.cat(outputs, 2).float().transpose(1, 2)
        return levels[0].float(), torch.cat(anchors), joined[..., 0], joined[..., 1:]

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """The best candidates in one (1, H, W, 3) uint8 picture, best first."""
        features, anchors, logits, deltas = self.everywhere(pixels)
        best, places = logits[0].topk(CANDIDATES)
        boxes = move_boxes(anchors[places], deltas[0][places])
        return {"features": features, "boxes": boxes, "scores": best.sigmoid()}


class BoxHead(nn.Module):
    """Takes a second look at each proposal: is it an object, and where exactly?"""

    def __init__(self, hidden: int = 256) -> None:
        super().__init__()
        self.region = nn.Sequential(nn.Flatten(), nn.Linear(WIDTHS[0] * 49, hidden))
        self.size = nn.Linear(2, hidden)
        self.hidden = nn.Sequential(
            nn.LayerNorm(hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()
        )
        self.output = nn.Linear(hidden, 5)
        nn.init.normal_(self.output.weight, std=0.005)

    def judge(self, features: Tensor, boxes: Tensor, owners: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and better boxes. `owners` says which picture of the batch each box lies in."""
        region = pool(features, frame(boxes, 0.15, 4), owners, side=7, stride=4, samples=2)
        output = self.output(self.hidden(self.region(region) + self.size(_log_size(boxes)))).float()
        return output[:, 0], move_boxes(boxes, output[:, 1:] * 0.2)

    def forward(self, features: Tensor, proposals: Tensor) -> dict[str, Tensor]:
        logits, boxes = self.judge(features, proposals, torch.zeros_like(proposals[:, 0]))
        return {"boxes": boxes, "scores": logits.sigmoid()}


class MaskHead(nn.Module):
    """Draws each object, and estimates the drawing's IoU (Huang et al. 2019)."""

    def __init__(self) -> None:
        super().__init__()
        width = WIDTHS[0]
        self.coarse = nn.Sequential(
            *(Conv2dNormActivation(width, width, dilation=step) for step in (1, 2, 3))
        )
        self.enlarge = nn.Sequential(_projection(width, 24), nn.Upsample(scale_factor=2))
        self.edges = Conv2dNormActivation(3, 24)
        self.fine = nn.Sequential(Conv2dNormActivation(24, 24), Conv2dNormActivation(24, 16))
        self.output = nn.Conv2d(16, 1, 1)
        self.review = nn.Sequential(
            Conv2dNormActivation(width + 1, width, stride=2), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        )
        self.quality = nn.Sequential(nn.Linear(width + 3, 64), nn.ReLU(), nn.Linear(64, 1))

    def draw(
        self, features: Tensor, pixels: Tensor, boxes: Tensor, owners: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """A frame around each box, (N, 28, 28) logits within it, and the logit of their IoU."""
        frames = frame(boxes, 0.1, 2)
        coarse = self.coarse(pool(features, frames, owners, MASK_SIDE // 2, stride=4, samples=1))
        colours = pool(standardise(pixels), frames, owners, MASK_SIDE, stride=1, samples=2)
        logits = self.output(self.fine(self.enlarge(coarse) + self.edges(colours))).float()
        drawn = logits.detach().sigmoid()
        doubt = (drawn * (1 - drawn)).sum((2, 3)) / (drawn.sum((2, 3)) + 1)
        review = self.review(torch.cat([coarse, F.avg_pool2d(drawn, 2).to(coarse.dtype)], 1))
        quality = self.quality(torch.cat([review, _log_size(boxes), doubt * 8], 1))
        return frames, logits[:, 0], quality[:, 0].float()

    def forward(self, features: Tensor, pixels: Tensor, boxes: Tensor) -> dict[str, Tensor]:
        frames, logits, quality = self.draw(features, pixels, boxes, torch.zeros_like(boxes[:, 0]))
        return {"frames": frames, "masks": logits, "qualities": quality.sigmoid()}


class MaskRCNN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.proposer = Proposer(Backbone())
        self.box_head = BoxHead()
        self.mask_head = MaskHead()

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor]) -> Self:
        model = cls()
        model.proposer.backbone.take_widths(state, "proposer.backbone")
        model.load_state_dict(state)
        return model


def move_boxes(boxes: Tensor, deltas: Tensor) -> Tensor:
    """Apply R-CNN deltas: a shift in units of the box's size, and the logarithm of a stretch."""
    size = boxes[..., 2:] - boxes[..., :2]
    centre = boxes[..., :2] + size * (0.5 + deltas[..., :2])
    half = size * deltas[..., 2:].clamp(max=math.log(16)).exp() / 2
    return torch.cat([centre - half, centre + half], -1)


def frame(boxes: Tensor, share: float, pixels: float) -> Tensor:
    """Each box with a margin of `share` of its size plus `pixels` on every side."""
    margin = (boxes[:, 2:] - boxes[:, :2]) * share + pixels
    return torch.cat([boxes[:, :2] - margin, boxes[:, 2:] + margin], 1)


def pool(
    maps: Tensor, boxes: Tensor, owners: Tensor, side: int, stride: int, samples: int
) -> Tensor:
    regions = torch.cat([owners[:, None].to(boxes.dtype), boxes], 1)
    pooled: Tensor = roi_align(maps, regions, side, 1 / stride, samples, aligned=True)
    return pooled


def _projection(channels: int, width: int) -> nn.Module:
    projection: nn.Module = Conv2dNormActivation(channels, width, 1, activation_layer=None)
    return projection


def _anchors(level: Tensor, stride: int) -> Tensor:
    y, x = torch.meshgrid(
        [torch.arange(count, device=level.device) for count in level.shape[2:]], indexing="ij"
    )
    centres = (torch.stack([x, y], 2).flatten(0, 1).float() + 0.5) * stride
    return torch.cat([centres - 2 * stride, centres + 2 * stride], 1)


def _log_size(boxes: Tensor) -> Tensor:
    return ((boxes[:, 2:] - boxes[:, :2]).clamp(min=1) / 32).log()
