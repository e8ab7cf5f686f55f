"""Encodes labelled crops once, so that Q-learning can replay them cheaply."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from idrl.core.arrays import Pixels
from idrl.core.decision import NOT_WASTE
from idrl.inference.crops import cut_crops
from idrl.io.datasets.samples import Instance, Sample
from idrl.io.photos import read_photo
from idrl.models.device import best_device
from idrl.models.dqln import Dqln
from idrl.training.examples import Example
from idrl.training.views import Views

UNKNOWN = -1


@dataclass(frozen=True)
class CropFeatures:
    glance: Tensor
    closer: Tensor
    labels: Tensor
    """(N,) int64 indices into the model's labels. One past the last stands for no waste."""

    kinds: Tensor
    """Likewise into its kinds, or `UNKNOWN`. One past the last stands for none of them."""

    def __len__(self) -> int:
        return len(self.labels)


def joined(parts: Sequence[CropFeatures]) -> CropFeatures:
    return CropFeatures(*map(torch.cat, zip(*(vars(p).values() for p in parts), strict=True)))


def targets(model: Dqln, objects: Sequence[Example | Instance]) -> tuple[Tensor, Tensor]:
    """Labels and kinds, numbered as in `CropFeatures`."""
    labels: dict[str | None, int] = {name: n for n, name in enumerate([*model.labels, NOT_WASTE])}
    kinds: dict[str | None, int] = {name: n for n, name in enumerate([*model.kinds, ""])}
    return (
        torch.tensor([labels[each.label] for each in objects]),
        torch.tensor([kinds.get(each.kind, UNKNOWN) for each in objects]),
    )


def encode_views(model: Dqln, views: Views, count: int, seed: int) -> CropFeatures:
    """Each example as it is, and `count - 1` times varied."""
    rng, examples = np.random.default_rng(seed), [*views.examples] * count
    crops = (
        views.plain(example) if number < len(views.examples) else views.varied(example, rng)
        for number, example in enumerate(examples)
    )
    return _encode(model, crops, examples)


def encode_samples(model: Dqln, samples: Sequence[Sample]) -> CropFeatures:
    """Each labelled object, cut exactly as in service."""

    def crops() -> Iterator[Pixels]:
        for sample in samples:
            boxes = [box for _, box in sample.labelled]
            yield from cut_crops(read_photo(sample.path), boxes, model.side, model.margin)

    objects = [i for sample in samples for i in sample.instances if i.label and not i.crowd]
    return _encode(model, crops(), objects)


@torch.no_grad()
def _encode(
    model: Dqln, crops: Iterable[Pixels], objects: Sequence[Example | Instance]
) -> CropFeatures:
    encoders = model.encoders.to(device := best_device()).eval()
    progress = tqdm(crops, "encoding crops", len(objects), unit="crop", disable=None, leave=False)
    parts = [
        encoders(torch.from_numpy(np.stack(batch)).to(device))
        for batch in batched(progress, 16 if device.type == "cpu" else 256, strict=False)
    ]
    glance, closer = (torch.cat(look).cpu() for look in zip(*parts, strict=True))
    return CropFeatures(glance, closer, *targets(model, objects))
