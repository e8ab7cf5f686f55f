"""DenseNet-169, tapped after each of its four blocks."""

from collections.abc import Mapping
from typing import Any, Self

from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models import densenet169

from idrl.models.dense_block import grow_in_place


class Backbone(nn.Module):
    channels = 256, 512, 1280, 1664
    strides = 4, 8, 16, 32

    def __init__(self) -> None:
        super().__init__()
        self.features: Any = densenet169().features
        self.layer_by_layer = False
        """Calls every layer, as export and hooks need. That is slower."""
        self.freeze(blocks=4)
        self.train()

    def train(self, mode: bool = True) -> Self:
        """The batch norms never learn: a detector's batches are too small for them."""
        super().train(False)
        self.training = mode
        return self

    def take_widths(self, state: Mapping[str, Tensor], prefix: str) -> None:
        """Makes each dense layer's bottleneck as wide as in `state`, which is then to be loaded."""
        for name, layer in list(self.named_modules(prefix=prefix)):
            if hasattr(layer, "conv2"):
                growth, width, *_ = state[f"{name}.conv2.weight"].shape
                layer.conv1 = nn.Conv2d(layer.norm1.num_features, width, 1, bias=False)
                layer.norm2 = nn.BatchNorm2d(width)
                layer.conv2 = nn.Conv2d(width, growth, 3, padding=1, bias=False)
        self.freeze(blocks=4)
        self.train(self.training)

    def freeze(self, blocks: int, dropout: float = 0) -> None:
        """Train only the convolutions after the first `blocks` blocks, with dropout there."""
        self._dropouts = [0] * blocks + [dropout] * (4 - blocks)
        self.requires_grad_(False)
        for stage in list(self.features)[3 + 2 * blocks if blocks else 0 :]:
            for module in stage.modules():
                if isinstance(module, nn.Conv2d):
                    module.requires_grad_()

    def forward(self, photos: Tensor) -> list[Tensor]:
        """Each block's features, with every channel brought to zero mean and unit variance."""
        levels = []
        features = self.features[:4](photos)
        stages = zip(self.features[4::2], self.features[5::2], self._dropouts, strict=True)
        for block, following, dropout in stages:
            if self.layer_by_layer:
                features = block(features)
            else:
                features = grow_in_place(block, features, dropout * self.training)
            norm = getattr(following, "norm", following)
            levels.append(F.batch_norm(features, norm.running_mean, norm.running_var, eps=1e-4))
            if norm is not following:
                # Pooling before the 1×1 convolution gives the same for a quarter of the work.
                features = following.conv(following.pool(norm(features).relu_()))
        return levels
