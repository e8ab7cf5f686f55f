"""Trains the three papers' classifiers on our crops, and gives their top-1 on each test set.

python benchmarks/paper_classifiers.py --train data/taco/train.json data/trashnet/train.csv \
    --test data/taco/test.json data/trashnet/test.csv
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from materials import read_scored
from torch import nn
from torch.nn import functional as F

from idrl.inference.crops import cut_crops
from idrl.inference.model_folder import weights_file
from idrl.io.photos import read_photo
from idrl.models.device import best_device
from idrl.models.pixels import standardise
from idrl.training.detector import WEIGHTS, load_detector

LABELS = ["cardboard", "glass", "metal", "paper", "plastic", "trash"]
DEVICE, BATCH = best_device(), 32


def read_crops(paths):
    samples = read_scored(*paths)
    crops = [
        cut_crops(read_photo(sample.path), [box for _, box in sample.labelled], 224, 0.1)
        for sample in samples
    ]
    labels = [LABELS.index(label) for sample in samples for label, _ in sample.labelled]
    return torch.from_numpy(np.concatenate(crops)).to(DEVICE), torch.tensor(labels).to(DEVICE)


def small(crops):
    return F.interpolate(standardise(crops), (100, 100), mode="area")


def dense(*widths):
    return [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]


def convolutions():
    layers = [
        part
        for pair in pairwise((3, 32, 64, 128))
        for part in (nn.Conv2d(*pair, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
    ]
    return [*layers, nn.Flatten()]


def by_cross_entropy(network, inputs, labels, effort):
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)
    for _ in range(round(64 * effort)):
        for met in torch.randperm(len(labels)).split(BATCH):
            optimizer.zero_grad()
            F.cross_entropy(network(inputs[met]), labels[met]).backward()
            optimizer.step()


def by_q_learning(network, inputs, labels, effort):
    """Each of 1,000 episodes names 256 crops for +1 or −1, then replays eight batches."""
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)
    memory = labels.new_zeros(0, 2)
    for episode in range(round(1000 * effort)):
        met = torch.randint(len(labels), (256,), device=DEVICE)
        with torch.no_grad():
            greedy = network.eval()(inputs[met]).argmax(1)
        exploring = torch.rand(len(met), device=DEVICE) < max(0.995**episode, 0.01)
        actions = torch.randint_like(greedy, len(LABELS)).where(exploring, greedy)
        memory = torch.cat([memory, torch.stack([met, actions], 1)])[-10_000:]
        for _ in range(8):
            met, actions = memory[torch.randint(len(memory), (BATCH,))].T
            values = network.train()(inputs[met]).gather(1, actions[:, None])[:, 0]
            optimizer.zero_grad()
            F.mse_loss(values, (actions == labels[met]) * 2.0 - 1).backward()
            optimizer.step()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for option in "--train", "--test":
        parser.add_argument(option, type=Path, nargs="+", required=True)
    parser.add_argument("--detector", type=Path, help="whose DenseNet-169 gives the features")
    parser.add_argument("--effort", type=float, default=1, help="a share of the CNNs' training")
    options = parser.parse_args()
    backbone = load_detector(weights_file(options.detector, WEIGHTS)).proposer.backbone
    backbone.to(DEVICE).eval()

    @torch.no_grad()
    def features(crops):
        pooled = [backbone(standardise(part))[-1].mean((2, 3)) for part in crops.split(64)]
        return F.layer_norm(torch.cat(pooled), pooled[0].shape[1:])

    torch.manual_seed(0)
    flat = 128 * 12 * 12
    entrants = {
        "Label-only DQLN on DenseNet-169": (features, dense(1664, 256, 64), by_q_learning, 1),
        "Plain CNN": (small, [*convolutions(), *dense(flat, 64)], by_cross_entropy, options.effort),
        "CNN-DQN": (
            small,
            [*convolutions(), *dense(flat, 256, 128), nn.Dropout(), *dense(128, 64)],
            by_q_learning,
            options.effort,
        ),
    }
    (crops, labels), tests = read_crops(options.train), [read_crops([p]) for p in options.test]
    for name, (prepare, layers, teach, effort) in entrants.items():
        network = nn.Sequential(*layers, nn.Linear(64, len(LABELS))).to(DEVICE)
        teach(network, prepare(crops), labels, effort)
        with torch.no_grad():
            right = [network.eval()(prepare(x)).argmax(1) == y for x, y in tests]
        print(f"| {name} |", *(f"{100 * each.float().mean():.1f} |" for each in right), flush=True)


if __name__ == "__main__":
    main()
