"""Makes a look's probabilities as sure as it is right, on crops that it has not memorised."""

import torch
from torch import Tensor
from torch.nn import functional as F

from idrl.models.q_network import STATE, Logits, QHead, QNetwork
from idrl.training.crop_features import UNKNOWN, CropFeatures

_LEAST_CROPS = 30
_LEAST_OF_A_SIDE = 10
_TEMPERATURES = torch.logspace(-0.3, 0.9, 97)
_SHARES = torch.linspace(0, 1, 11)
_LINES = torch.cartesian_prod(torch.logspace(-0.8, 0.3, 23), torch.linspace(-3, 5, 41))


@torch.no_grad()
def blend_looks(network: QNetwork, crops: CropFeatures) -> None:
    """Adds to the closer look's logits the share of the glance's that predicts the labels best."""
    first = network.first.raw(crops.glance)
    waste = crops.labels < network.labels
    if waste.sum() < _LEAST_CROPS:
        return
    own = network.second.raw(crops.closer, [first.state]).labels[waste]
    glanced, truths = (first.state @ network.first.naming.T)[waste], crops.labels[waste]
    losses = [
        min(float(F.cross_entropy((own + share * glanced) / t, truths)) for t in _TEMPERATURES[::4])
        for share in _SHARES
    ]
    network.second.naming[:, STATE:] += _SHARES[losses.index(min(losses))] * network.first.naming


def calibrate(head: QHead, logits: Logits, crops: CropFeatures) -> None:
    """Temperature scaling (Guo et al. 2017) for labels and kinds, and Platt's line for waste."""
    waste = crops.labels < logits.labels.shape[1]
    # The crops that a run of 0.3.0 encoded may have kinds that its model now leaves out.
    known = (crops.kinds != UNKNOWN) & (crops.kinds < logits.kinds.shape[1])
    fit_temperature(head.temperature, logits.labels[waste], crops.labels[waste])
    fit_temperature(head.kind_temperature, logits.kinds[known], crops.kinds[known])
    if min(int(waste.sum()), int((~waste).sum())) >= _LEAST_OF_A_SIDE:
        signs = waste[:, None] * 2 - 1
        losses = -F.logsigmoid(signs * (logits.waste * _LINES[:, 0] + _LINES[:, 1])).sum(0)
        head.waste_line.copy_(_LINES[losses.argmin()])


def fit_temperature(temperature: Tensor, logits: Tensor, truths: Tensor) -> None:
    """In place. Too few crops leave it as it is, and a weak prior keeps it from their luck."""
    if len(truths) >= _LEAST_CROPS:
        losses = [F.cross_entropy(logits / each, truths, reduction="sum") for each in _TEMPERATURES]
        doubt = 10 * (_TEMPERATURES / temperature).log().square()
        temperature.copy_(_TEMPERATURES[(torch.stack(losses) + doubt).argmin()])
