"""The two public networks that turn (N, side, side, 3) uint8 crops into features."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from idrl.models.device import fast_precision
from idrl.models.pixels import standardise

GLANCE = "timm/mobilenetv3_large_100.ra_in1k"
CLOSER = "timm/vit_small_patch14_dinov2.lvd142m"
_DROP_PATH = 0.1
"""For the glance alone. DINOv2-small never learnt to do without a block: dropping some halves its
accuracy, and fine-tuning is then spent on repairing that."""


class GlanceEncoder(nn.Module):
    width = 960

    def __init__(self) -> None:
        super().__init__()
        self.network: Any = timm.create_model(
            f"hf-hub:{GLANCE}", pretrained=True, num_classes=0, drop_path_rate=_DROP_PATH
        )
        del self.network.conv_head

    def forward(self, crops: Tensor) -> Tensor:
        features: Tensor = self.network.forward_features(standardise(crops)).mean((2, 3))
        return features


class CloserEncoder(nn.Module):
    width = 768

    def __init__(self, side: int) -> None:
        super().__init__()
        self.network: Any = timm.create_model(f"hf-hub:{CLOSER}", pretrained=True, img_size=side)

    def freeze(self, blocks: int) -> None:
        """Train only what follows the first `blocks` of its twelve blocks."""
        self.requires_grad_(False)
        self.network.blocks[blocks:].requires_grad_()
        self.network.norm.requires_grad_()

    def forward(self, crops: Tensor) -> Tensor:
        tokens = self.network.forward_features(standardise(crops))
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)


class Encoders(nn.Module):
    def __init__(self, side: int) -> None:
        super().__init__()
        self.side, self.glance, self.closer = side, GlanceEncoder(), CloserEncoder(side)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        with fast_precision(crops.device):  # not for MobileNetV3, which drifts in bfloat16
            closer = self.closer(crops)
        return self.glance(crops), closer.float()
