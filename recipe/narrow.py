"""Narrows a trained detector's dense layers to the channels that earn their cost.

    python recipe/narrow.py runs/detector data/taco/train.json --extra data/close-ups.json --out DIR

Each dense layer has a bottleneck of 128 channels, and on litter most repeat what the others say.
Those are removed. Then every convolution is refitted in turn, to give what it gave before.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import torch
from torch import Tensor, nn
from tqdm import tqdm

from idrl.inference.model_folder import weights_file
from idrl.io.datasets.formats import Reader
from idrl.models.mask_rcnn import MaskRCNN, move_boxes
from idrl.models.weights import halved, load_tensors, save_tensors
from idrl.training.detector import WEIGHTS, load_detector
from idrl.training.export.observation import gram, patches_at
from idrl.training.scenes import Scenes
from idrl.training.settings import DetectorSettings

PLACES = 400
"""In each scene, where the convolutions are watched."""

STEP = 16
"""The runtimes' kernels take this many channels at a time."""


@dataclass
class Watched:
    """What the full-width detector did, by the name of each of the proposer's convolutions."""

    places: Tensor
    """(scenes, PLACES, 2) x and y, from 0 to 1."""

    outputs: dict[str, Tensor]
    products: dict[str, Tensor]
    """Of each 3×3 dense convolution's inputs: the mean of their outer products."""

    stakes: dict[str, Tensor]
    """For each of its output channels, what an error there does to the results, for each MAC."""


@contextmanager
def hooked(model: MaskRCNN, hook) -> Iterator[None]:
    """`hook` takes a convolution's name, itself, its input and its output, and may replace that."""
    model.eval().proposer.backbone.layer_by_layer = True
    with ExitStack() as stack:
        for name, each in model.proposer.named_modules(prefix="proposer"):
            if isinstance(each, nn.Conv2d):
                call = lambda conv, given, made, name=name: hook(name, conv, given[0], made)  # noqa: E731
                stack.enter_context(each.register_forward_hook(call))
        yield


def patches(maps: Tensor, places: Tensor, side: int = 1) -> Tensor:
    count, _, height, width = maps.shape
    x, y = (places * torch.tensor([width, height])).long().unbind(-1)
    return patches_at(maps, side, torch.arange(count)[:, None], y, x)


def places_near(boxes: Tensor, scores: Tensor, side: int) -> Tensor:
    """Waste covers little of a scene, so two thirds of the places lie about its proposals."""
    boxes = boxes[scores.square().multinomial(PLACES, replacement=True)]
    sizes = boxes[:, 2:] - boxes[:, :2]
    near = (boxes[:, :2] + sizes / 2 + torch.randn(PLACES, 2) * (sizes / 3 + 8)) / side
    taken = ((near >= 0) & (near < 1)).all(1) & (torch.rand(PLACES) < 2 / 3)
    return near.where(taken[:, None], torch.rand(PLACES, 2))


def stakes_of(model: MaskRCNN, scenes: Tensor) -> dict[str, Tensor]:
    """The Fisher information of scores, boxes and masks, by gradients in random directions."""
    stakes = defaultdict(float)

    def note(name: str, _: nn.Module, __: Tensor, made: Tensor) -> None:
        def add(gradient: Tensor) -> None:
            stakes[name] += gradient.square().mean((0, 2, 3)) / len(scenes)

        made.requires_grad_().register_hook(add)

    with hooked(model.requires_grad_(False), note):
        for pixels in tqdm(scenes.split(1), "weighing", disable=None):
            features, anchors, logits, deltas = model.proposer.everywhere(pixels)
            best, owners = logits[0].topk(40), torch.zeros(40)
            proposals = move_boxes(anchors, deltas[0].detach())[best.indices]
            judged, boxes = model.box_head.judge(features, proposals, owners)
            _, masks, qualities = model.mask_head.draw(features, pixels, boxes.detach(), owners)
            scores = torch.stack([best.values, judged, qualities]).sigmoid().prod(0) ** (1 / 3)
            results = (
                scores[:, None],
                deltas[0][best.indices] / 2,
                boxes / (boxes[:, 2:] - boxes[:, :2]).detach().repeat(1, 2),
                masks.sigmoid().flatten(1) / 56,
            )
            weights = scores.detach().square()
            weights /= (weights.square().sum() + 0.3).sqrt()
            joined = torch.cat(results, 1) * weights[:, None]
            joined.backward(torch.randn_like(joined))
    return dict(stakes)


def watch(model: MaskRCNN, scenes: Tensor) -> Watched:
    stakes = stakes_of(model, scenes[::4])
    places, outputs, products, seen = [], defaultdict(list), defaultdict(float), {}

    def note(name: str, _: nn.Module, given: Tensor, made: Tensor) -> None:
        seen[name] = given, made.clone()

    with hooked(model, note), torch.no_grad():
        for pixels in tqdm(scenes.split(4), "watching", disable=None):
            _, anchors, logits, deltas = model.proposer.everywhere(pixels)
            proposals = zip(move_boxes(anchors, deltas), logits.sigmoid(), strict=True)
            places.append(torch.stack([places_near(*each, pixels.shape[1]) for each in proposals]))
            for name, (given, made) in seen.items():
                outputs[name].append(patches(made, places[-1]).half())
                if name.endswith("conv2"):
                    rows = patches(given, places[-1][:, : PLACES // 2], 3)
                    products[name] += gram(rows) / (len(scenes) * PLACES // 2)
    joined = {name: torch.cat(outputs.pop(name)) for name in list(outputs)}
    return Watched(torch.cat(places), joined, dict(products), stakes)


def needed(weights: Tensor, products: Tensor, stakes: Tensor, tolerance: float) -> Tensor:
    """The input channels of a 3×3 convolution whose loss would cost over `tolerance` each.

    Optimal Brain Surgeon (Hassibi and Stork 1993), by whole channels and four at a time.
    """
    count, damped = weights.shape[1], products.double()
    damped.diagonal().add_(0.001 * damped.diagonal().mean())
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(damped))
    rest = (weights.flatten(1) * stakes.sqrt()[:, None]).double()
    alive, kept, loss = torch.ones(count, dtype=torch.bool), torch.arange(count), 0
    while alive.sum() > STEP:
        blocks = inverse.view(count, 9, count, 9).diagonal(0, 0, 2).permute(2, 0, 1)[alive]
        own = rest.view(-1, count, 9).permute(1, 2, 0)[alive]
        costs = (own * torch.linalg.solve(blocks, own)).sum((1, 2))
        leaving = alive.nonzero()[costs.argsort()[:4], 0]
        columns = (leaving[:, None] * 9 + torch.arange(9)).ravel()
        rows = inverse[columns]
        undo, lost = rows[:, columns].inverse(), rest[:, columns]
        shares = lost @ undo
        loss += (shares * lost).sum()
        rest -= shares @ rows
        inverse.addmm_(rows.T, undo @ rows, alpha=-1)
        alive[leaving] = False
        if alive.sum() % STEP == 0:
            if loss > tolerance * STEP:
                break
            kept, loss = alive.nonzero()[:, 0], 0
    return kept


def narrowed(model: MaskRCNN, watched: Watched, price: float) -> tuple[MaskRCNN, dict[str, Tensor]]:
    """The narrow model, and the outputs that each of its convolutions should give."""
    state, wanted = model.state_dict(), dict(watched.outputs)
    for name, products in tqdm(watched.products.items(), "narrowing", disable=None):
        layer, weights = name.removesuffix("conv2"), state[f"{name}.weight"]
        macs = state[f"{layer}conv1.weight"].shape[1] + weights[:, 0].numel()
        kept = needed(weights, products, watched.stakes[name], price * macs / 1e9)
        for key, tensor in state.items():
            if key.startswith((f"{layer}conv1.", f"{layer}norm2.")) and tensor.ndim:
                state[key] = tensor[kept]
        state[f"{name}.weight"] = weights[:, kept]
        wanted[f"{layer}conv1"] = wanted[f"{layer}conv1"][:, kept]
    return MaskRCNN.from_state(state), wanted


@torch.no_grad()
def refit(model: MaskRCNN, scenes: Tensor, places: Tensor, wanted: Mapping[str, Tensor]) -> None:
    """Ridge regression. All scenes pass at once, so each fit makes up for the errors before it."""

    def fit(name: str, conv: nn.Conv2d, given: Tensor, made: Tensor) -> Tensor:
        if conv.stride != (1, 1):  # the stem, which is as it was
            return made
        side, count = conv.kernel_size[0], 10 * given.shape[2]  # a coarse map has few places
        rows, outputs = patches(given, places[:, :count], side), patches(made, places[:, :count])
        errors = wanted[name].unflatten(0, places.shape[:2])[:, :count].flatten(0, 1) - outputs
        products = gram(rows).double()
        products.diagonal().mul_(1.003).add_(1e-4 * products.diagonal().mean())
        change = torch.linalg.solve(products, (rows.T @ errors).double())
        conv.weight += change.T.unflatten(1, (-1, side, side)).float()
        return conv.forward(given)

    with hooked(model, fit):
        model.proposer.everywhere(scenes)


def training_scenes(data: Sequence[Path], extra: Sequence[Path], count: int) -> Tensor:
    settings = DetectorSettings(batch_size=1, bare_share=0.2, extra_share=0.2)
    scenes = Scenes(Reader().read(data), Reader().read(extra), settings)
    pictures = (scenes[step].pixels[0].numpy() for step in range(count))
    return torch.stack([torch.tensor(cv2.resize(each, [settings.crop] * 2)) for each in pictures])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("detector", type=Path, help="a run or model folder")
    parser.add_argument("data", type=Path, nargs="+", help="its training data")
    parser.add_argument("--extra", type=Path, nargs="+", default=[], help="its close-ups")
    parser.add_argument("--price", type=float, default=5e-4, help="higher is narrower")
    parser.add_argument("--scenes", type=int, default=160, help="each takes about 100 MB")
    parser.add_argument("--out", type=Path, required=True, help="a folder, for --start or export")
    options = parser.parse_args()
    torch.manual_seed(0)
    weights = weights_file(options.detector, WEIGHTS)
    model = load_detector(weights)
    scenes = training_scenes(options.data, options.extra, options.scenes)
    watched = watch(model, scenes)
    narrow, wanted = narrowed(model, watched, options.price)
    refit(narrow, scenes, watched.places, wanted)
    save_tensors(options.out / WEIGHTS, halved(narrow), pixels=load_tensors(weights)[1]["pixels"])


if __name__ == "__main__":
    main()
