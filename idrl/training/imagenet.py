"""Gives the backbone ImageNet weights, from DenseNet-169's own or cut down from DenseNet-201's."""

from collections.abc import Sequence
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import densenet169, densenet201

from idrl.io.datasets.samples import Sample, evenly
from idrl.io.photos import read_photo
from idrl.models.backbone import Backbone
from idrl.models.dense_block import grow_in_place
from idrl.models.device import fast_precision
from idrl.models.pixels import standardise

_REFIT_PHOTOS = 320


def load_imagenet(backbone: Backbone, name: str, samples: Sequence[Sample]) -> None:
    """DenseNet-201 equals DenseNet-169 up to block 3's last layer, and is wider from there on.

    Its later layers are cut to size, and each 1×1 convolution that lost inputs is refitted by least
    squares to give what it gave before, on `samples`.
    """
    whole = (densenet201 if "densenet201" in name else densenet169)().eval()
    whole.load_state_dict(load_file(hf_hub_download(name, "model.safetensors")))
    donor = whole.features
    source = donor.state_dict()
    state = {
        key: source[key][tuple(map(slice, tensor.shape))]
        for key, tensor in backbone.features.state_dict().items()
    }
    backbone.features.load_state_dict(state)
    if any(state[key].shape != source[key].shape for key in state):
        _refit(backbone.features, donor, evenly(samples, _REFIT_PHOTOS))


@torch.no_grad()
def _refit(features: Any, donor: Any, samples: Sequence[Sample]) -> None:
    kept, theirs = [], []
    for sample in samples:
        photo = read_photo(sample.path)
        with fast_precision(torch.device("cpu")):
            stack = donor[:4](standardise(torch.tensor(photo.render(photo.box, (320, 320)))[None]))
            for block, transition in zip(donor[4:9:2], donor[5:10:2], strict=True):
                grown = grow_in_place(block, stack)
                stack = transition(grown)
            narrowed = grown[:, : features.transition3.norm.num_features]
            kept.append(features.transition3.pool(features.transition3.norm(narrowed).relu()))
            theirs.append(grow_in_place(donor.denseblock4, stack))
    target = torch.cat(theirs).float()
    width, their_width = features.transition3.conv.out_channels, stack.shape[1]
    ours = _fit(features.transition3.conv, torch.cat(kept).float(), target[:, :width])

    def align(norm: nn.Module, their_norm: nn.Module) -> None:
        """Give each channel the statistics that the same channel has in the donor."""
        channels = [*range(width), *range(their_width, their_width + ours.shape[1] - width)]
        state = their_norm.state_dict()
        norm.load_state_dict({key: t[channels] if t.ndim else t for key, t in state.items()})

    for layer, their_layer in zip(
        features.denseblock4.values(), donor.denseblock4.values(), strict=True
    ):
        align(layer.norm1, their_layer.norm1)
        their_inputs = their_layer.norm1(target[:, : their_layer.conv1.in_channels]).relu_()
        narrow = _fit(layer.conv1, layer.norm1(ours).relu_(), their_layer.conv1(their_inputs))
        ours = torch.cat([ours, layer.conv2(layer.norm2(narrow).relu_())], 1)
    align(features.norm5, donor.norm5)


def _fit(convolution: nn.Conv2d, inputs: Tensor, wanted: Tensor) -> Tensor:
    """Ridge regression for a 1×1 convolution's weights. Returns its new outputs."""
    rows, answers = (maps.permute(0, 2, 3, 1).flatten(0, 2) for maps in (inputs, wanted))
    gram = (rows.T @ rows).double()
    gram += torch.eye(len(gram)) * gram.diagonal().mean() * 0.01
    solution = torch.linalg.solve(gram, (rows.T @ answers).double())
    convolution.weight.copy_(solution.T[:, :, None, None])
    outputs: Tensor = convolution(inputs)
    return outputs
