"""What the choice to look closer saves: the exported classifier, beside one that always does.

python benchmarks/looks.py data/taco/test.json data/trashnet/test.csv
"""

import argparse
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from materials import read_scored

from idrl import Pipeline
from idrl.core.decision import Actions
from idrl.io.photos import read_photo


def always_closer(classifier):
    def glance(**inputs):
        seen = classifier.glance(**inputs)
        seen["values"][:, Actions.look_closer] = np.inf
        return seen

    return replace(classifier, glance=glance)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    classifier = Pipeline.load(options.model).classifier
    classifier.warm_up()
    policies = {"DQLN": classifier, "Always closer": always_closer(classifier)}
    for path in options.data:
        seconds, right, crops = Counter(), Counter(), 0
        for sample in read_scored(path):
            labels, boxes = zip(*sample.labelled, strict=True)
            crops += len(boxes)
            for name, policy in policies.items():
                began = time.perf_counter()
                verdicts = policy.judge(read_photo(sample.path), boxes)
                seconds[name] += time.perf_counter() - began
                right[name] += sum(v.label == own for v, own in zip(verdicts, labels, strict=True))
        for name in policies:
            top1, cost = 100 * right[name] / crops, 1000 * seconds[name] / crops
            share = seconds[name] / seconds["Always closer"]
            print(f"| {path} | {name} | top-1 {top1:.1f} | {cost:.0f} ms a crop | {share:.2f}× |")


if __name__ == "__main__":
    main()
