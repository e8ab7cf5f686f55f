"""Corrects a model that knows only TrashNet with 200 street crops, and scores it on others.

python benchmarks/corrections.py data --out runs/corrections
"""

import argparse
import random
from pathlib import Path

from materials import read_scored

from idrl.inference.crops import cut_surroundings
from idrl.io.datasets.formats import hold_out
from idrl.io.feedback import Correction
from idrl.io.photos import read_photo, to_jpeg
from idrl.models.dqln import WEIGHTS, Dqln
from idrl.training.classifier import ClassifierData, train_classifier
from idrl.training.corrections import train_on_corrections
from idrl.training.crop_features import encode_samples
from idrl.training.q_learning import play
from idrl.training.settings import ClassifierSettings


def simulated(model, samples, count):
    """People confirm what is right. Of what is wrong, a fifth say no more than that."""
    rng, classifier = random.Random(0), model.as_classifier()
    objects = [(sample.path, *pair) for sample in samples for pair in sample.labelled]
    for path, label, box in rng.sample(objects, count):
        photo = read_photo(path)
        said = classifier.judge(photo, [box])[0].label
        pixels, inner = cut_surroundings(photo, box, 224, 0.1)
        bare = said != label and rng.random() < 0.2
        yield Correction(said, None if bare else label, inner, to_jpeg(pixels))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="as recipe/prepare.py lays it out")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--split", choices=("val", "test"), default="test")
    options = parser.parse_args()

    def read(name):
        return read_scored(options.data / name)

    settings = ClassifierSettings(epochs=0, views=1)
    train, tune = hold_out(read("trashnet/train.csv"), 1 / 8, 0)
    data = ClassifierData(train, read("trashnet/val.csv"), tune)
    before, after = options.out / "before", options.out / "after"
    train_classifier(data, None, settings, before)
    model = Dqln.load(before / WEIGHTS)
    corrections = list(simulated(model, read("taco/train.json"), 200))
    train_on_corrections(corrections, data, before / WEIGHTS, settings, after)
    networks = model.q_network, Dqln.load(after / WEIGHTS).q_network
    for name in f"taco/{options.split}.json", f"trashnet/{options.split}.csv":
        crops = encode_samples(model, read(name))
        old, new = (100 * play(network, crops, settings).top1 for network in networks)
        print(f"{name}: top-1 {old:.1f} before, and {new:.1f} after")


if __name__ == "__main__":
    main()
