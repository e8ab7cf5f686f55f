"""Sets a run's DQLN against a calibrated softmax cascade with the same looks and rewards.

python benchmarks/cascade.py runs/classifier data/taco/test.json data/trashnet/test.csv
"""

import argparse
import copy
from pathlib import Path

import torch
from materials import read_scored
from torch.nn import functional as F

from idrl.evaluation.intervals import bootstrap
from idrl.io.files import read_json
from idrl.models.dqln import WEIGHTS, Dqln
from idrl.models.q_network import QNetwork
from idrl.models.weights import load_tensors
from idrl.training.calibration import blend_looks, calibrate
from idrl.training.crop_features import CropFeatures, encode_samples
from idrl.training.q_learning import episodes
from idrl.training.settings import ClassifierSettings

BARS = [step / 50 for step in range(51)]


def fine_tuned_heads(run, like, settings):
    """The heads as they were before Q-learning, which only cross-entropy has taught."""
    network = QNetwork(like.first.rewards, like.first.kinds.out_features - 1)
    network.set_dropout(settings.dropout)
    prefix, tensors = "modules/model.q_network.", load_tensors(run / "checkpoint.safetensors")[0]
    network.load_state_dict({name: tensors[prefix + name] for name in network.state_dict()})
    return network


def softmax_heads(start, steps, train, tune, settings):
    """Taught by cross-entropy for `steps` more, and calibrated."""
    torch.manual_seed(0)
    network = copy.deepcopy(start).train()
    optimizer = torch.optim.AdamW(
        network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, settings.steps)
    for _ in range(steps):
        met = torch.randint(len(train), (settings.batch_size,))
        first = network.first.raw(train.glance[met])
        second = network.second.raw(train.closer[met], [first.state.detach()])
        waste = (labels := train.labels[met]) < network.labels
        optimizer.zero_grad()
        sum(
            F.cross_entropy(look.labels[waste], labels[waste])
            + F.binary_cross_entropy_with_logits(look.waste[:, 0], waste.float())
            for look in (first, second)
        ).backward()
        optimizer.step()
        schedule.step()
    blend_looks(network.eval(), tune)
    with torch.no_grad():
        first = network.first.raw(tune.glance)
        calibrate(network.first, first, tune)
        calibrate(network.second, network.second.raw(tune.closer, [first.state]), tune)
    return network


@torch.no_grad()
def cascade(network, bar, crops, settings):
    """Looks closer where the glance is less sure than `bar`. Takes the best expected reward."""
    seen = network.glance(crops.glance)
    sure = torch.maximum(
        seen["probabilities"].amax(1) * seen["waste"][:, 0], 1 - seen["waste"][:, 0]
    )
    return episodes(network, crops, settings, sure < bar)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("data", type=Path, nargs="+")
    options = parser.parse_args()
    stored = read_json(options.run / "run.json")["settings"]
    settings = ClassifierSettings(
        **{name: stored[name] for name in stored.keys() & ClassifierSettings.model_fields}
    )
    model = Dqln.load(options.run / WEIGHTS)
    train, val, tune = (
        CropFeatures(**load_tensors(options.run / f"{name}.safetensors")[0])
        for name in ("train", "val", "tune")
    )
    start, rivals = fine_tuned_heads(options.run, model.q_network, settings), []
    for steps in 0, settings.steps:
        heads = softmax_heads(start, steps, train, tune, settings)
        bars = {bar: cascade(heads, bar, tune, settings)[0].mean() for bar in BARS}
        rivals.append((heads, max(bars, key=bars.get)))
    rival, bar = max(rivals, key=lambda each: cascade(*each, val, settings)[0].mean())
    print("| Set | | Reward | Top-1 | Looks closer | Unsure |\n|---|---|---|---|---|---|")
    for path in options.data:
        samples = read_scored(path)
        crops = encode_samples(model, samples)
        played = {
            "DQLN": episodes(model.q_network, crops, settings),
            "Softmax cascade": cascade(rival, bar, crops, settings),
            "Always closer": episodes(model.q_network, crops, settings, crops.labels >= 0),
        }
        for name, (reward, *shares) in played.items():
            figures = " | ".join(f"{100 * each.float().mean():.1f}" for each in shares)
            print(f"| {path} | {name} | {reward.mean():.3f} | {figures} |")
        gains = (played["DQLN"][0] - played["Softmax cascade"][0]).numpy()
        groups = [sample.group for sample in samples for _ in sample.labelled]
        low, high = bootstrap(groups, lambda met, g=gains: {"gain": g[met].mean()})["gain"]
        print(f"| {path} | DQLN less cascade | {gains.mean():+.3f} ({low:+.3f} to {high:+.3f}) |")


if __name__ == "__main__":
    main()
