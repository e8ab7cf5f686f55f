"""Encodes labelled crops once, so that Q-learning can replay them cheaply."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from idrl.core.arrays import Box, Pixels, Size
from idrl.core.boxes import clip_box
from idrl.inference.crops import cut_crops
from idrl.io.datasets.samples import Sample
from idrl.io.photos import read_photo
from idrl.models.device import best_device, fast_precision
from idrl.models.q_network import CloserEncoder, GlanceEncoder
from idrl.training.colours import relit
from idrl.training.settings import ClassifierSettings


@dataclass(frozen=True)
class CropFeatures:
    glance: Tensor
    closer: Tensor
    labels: Tensor
    """(N,) int64 indices into the model's labels."""

    def __len__(self) -> int:
        return len(self.labels)


def encode_crops(
    samples: Sequence[Sample], labels: Sequence[str], settings: ClassifierSettings, views: int
) -> CropFeatures:
    """Each labelled object as it is, and `views - 1` times turned, relit and loosely boxed."""
    device = best_device()
    encoders = GlanceEncoder().to(device).eval(), CloserEncoder(settings.side).to(device).eval()
    crops = _views(samples, settings, views)
    total = views * sum(len(sample.labelled) for sample in samples)
    glance, closer, numbers = [], [], list[int]()
    progress = tqdm(crops, "encoding crops", total, unit="crop", disable=None)
    for batch in batched(progress, 16, strict=False):
        pixels = torch.from_numpy(np.stack([crop for crop, _ in batch])).to(device)
        with torch.no_grad():
            glance.append(encoders[0](pixels).cpu())  # MobileNetV3 drifts in bfloat16
            with fast_precision(device):
                closer.append(encoders[1](pixels).float().cpu())
        numbers += [labels.index(label) for _, label in batch]
    return CropFeatures(torch.cat(glance), torch.cat(closer), torch.tensor(numbers))


def _views(
    samples: Sequence[Sample], settings: ClassifierSettings, views: int
) -> Iterator[tuple[Pixels, str]]:
    rng = np.random.default_rng(settings.seed)
    for sample in samples:
        photo = read_photo(sample.path)
        for label, box in sample.labelled:
            boxes = [box, *(_loosened(box, photo.size, rng) for _ in range(views - 1))]
            plain, *others = cut_crops(photo, boxes, settings.side, settings.margin)
            yield plain, label
            for crop in others:
                turned = np.rot90(crop[:, :: rng.choice([-1, 1])], rng.integers(4))
                yield relit(np.ascontiguousarray(turned), rng, strength=0.6), label


def _loosened(box: Box, size: Size, rng: np.random.Generator) -> Box:
    """The box as a detector might draw it."""
    span = np.tile(np.subtract(box[2:], box[:2]), 2)
    x0, y0, x1, y1 = loose = clip_box(tuple(box + span * rng.uniform(-0.1, 0.1, 4)), size)
    return loose if x1 > x0 and y1 > y0 else box
