"""Sets a model's DQLN against a calibrated softmax cascade with the same looks and rewards.

python benchmarks/cascade.py data/taco/test.json data/trashnet/test.csv \
    --tune data/taco/tune.json data/trashnet/tune.csv --config recipe/classifier.toml

Both use the model's beliefs, so it compares when they look closer. That is a fair baseline for the
shipped model, whose beliefs only cross-entropy has taught.
"""

import argparse
from pathlib import Path

import torch
from materials import read_materials, read_scored

from idrl.evaluation.intervals import bootstrap
from idrl.inference.model_folder import weights_file
from idrl.models.dqln import WEIGHTS, Dqln
from idrl.training.crop_features import encode_samples
from idrl.training.mining import Finder, as_served, in_scenes, served_boxes
from idrl.training.q_learning import episodes
from idrl.training.settings import ClassifierSettings, read_settings

BARS = [step / 50 for step in range(51)]


def served(paths, model):
    """The boxes that the DQLN's own policy was fitted on."""
    find = Finder(model)
    return [as_served(s, served_boxes(in_scenes(find, s))) for s in read_materials(*paths)]


@torch.no_grad()
def cascade(network, bar, crops, settings):
    """Looks closer where the glance is less sure than `bar`. Takes the best expected reward."""
    seen = network.glance(crops.glance)
    waste = seen["waste"][:, 0]
    sure = torch.maximum(seen["probabilities"].amax(1) * waste, 1 - waste)
    return episodes(network, crops, settings, sure < bar)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--tune", type=Path, nargs="+", required=True)
    parser.add_argument("--config", type=Path, help="the model's, for the cost of a look")
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    settings = read_settings(ClassifierSettings, options.config, "classifier")
    model = Dqln.load(weights_file(options.model, WEIGHTS))
    network, tune = model.q_network, encode_samples(model, served(options.tune, options.model))
    bar = max(BARS, key=lambda bar: cascade(network, bar, tune, settings)[0].mean())
    print("| Set | | Reward | Top-1 | Looks closer | Unsure |\n|---|---|---|---|---|---|")
    for path in options.data:
        crops = encode_samples(model, samples := read_scored(path))
        played = {
            "DQLN": episodes(network, crops, settings),
            f"Softmax cascade at {bar}": cascade(network, bar, crops, settings),
            "Always closer": episodes(network, crops, settings, crops.labels >= 0),
        }
        for name, (reward, *shares) in played.items():
            figures = " | ".join(f"{100 * each.float().mean():.1f}" for each in shares)
            print(f"| {path} | {name} | {reward.mean():.3f} | {figures} |")
        ours, theirs, _ = (reward for reward, *_ in played.values())
        gains = (ours - theirs).numpy()
        groups = [sample.group for sample in samples for _ in sample.labelled]
        low, high = bootstrap(groups, lambda met, g=gains: {"gain": g[met].mean()})["gain"]
        print(f"| {path} | DQLN less cascade | {gains.mean():+.3f} ({low:+.3f} to {high:+.3f}) |")


if __name__ == "__main__":
    main()
