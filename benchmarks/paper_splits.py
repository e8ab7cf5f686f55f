"""Trains the classifier on the paper's four random TrashNet splits, each from public weights.

python benchmarks/paper_splits.py data/trashnet/*.csv --out splits
"""

import argparse
import random
from functools import partial
from pathlib import Path

import numpy as np

from idrl.evaluation.label_scores import label_scores
from idrl.io.datasets.formats import Reader
from idrl.io.photos import read_photo
from idrl.models.device import best_device
from idrl.models.dqln import WEIGHTS, Dqln
from idrl.reports.page import Table, render_page
from idrl.reports.plots import plot
from idrl.training.classifier import ClassifierData, train_classifier
from idrl.training.settings import ClassifierSettings, read_settings

PAPER = {
    10: (99.3, 97.8, 97.5, 97.7),
    20: (97.6, 92.5, 91.2, 91.8),
    30: (96.9, 90.0, 88.8, 89.4),
    40: (96.4, 88.4, 86.6, 87.3),
}
"""By the test share: its mean one-against-rest accuracy, precision, recall and F-score."""

COLUMNS = ["Split", "Top-1", "The paper's measure", "Precision", "Recall", "F-score"]


def held_out(samples, percent, settings, out):
    """The test photos' labels and verdicts. A sixteenth of the rest is set aside for doubt."""
    shuffled = random.Random(percent).sample(samples, len(samples))
    cut = round(len(samples) * percent / 100)
    test, rest = shuffled[:cut], shuffled[cut:]
    tune, train = rest[: len(rest) // 16], rest[len(rest) // 16 :]
    train_classifier(ClassifierData(train, tune, tune), None, settings, out)
    classifier = Dqln.load(out / WEIGHTS).to(best_device()).as_classifier()
    photos = (read_photo(sample.path) for sample in test)
    verdicts = [classifier.judge(photo, [photo.box])[0] for photo in photos]
    return [sample.instances[0].label for sample in test], verdicts


def draw_curves(truths, verdicts, figure):
    roc = figure.add_subplot(121, xlabel="False positive rate", ylabel="True positive rate")
    trade = figure.add_subplot(122, xlabel="Recall", ylabel="Precision")
    for label in verdicts[0].scores:
        order = np.argsort([-verdict.scores[label] for verdict in verdicts])
        right = (np.array(truths) == label)[order]
        hits, misses = np.cumsum(right), np.cumsum(~right)
        roc.plot(np.r_[0, misses / misses[-1]], np.r_[0, hits / hits[-1]], label=label)
        trade.plot(hits / hits[-1], hits / (hits + misses))
    roc.legend()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="+", help="all of TrashNet")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--tests", type=int, nargs="+", choices=PAPER, default=PAPER)
    options = parser.parse_args()
    settings = read_settings(ClassifierSettings, options.config, "classifier")
    samples, rows, sections = Reader().read(options.data), [], {}
    for percent in options.tests:
        name = f"{100 - percent}:{percent}"
        truths, verdicts = held_out(samples, percent, settings, options.out / str(percent))
        labels = list(verdicts[0].scores)
        scores = label_scores(truths, verdicts, range(len(truths)), labels)
        means = [
            np.mean([each[measure] or 0 for each in scores["classes"].values()])
            for measure in ("precision", "recall", "f_score")
        ]
        # Each mistake counts against two of the classes.
        against_rest = 100 - 2 * (100 - scores["top1"]) / len(labels)
        pairs = zip([against_rest, *means], PAPER[percent], strict=True)
        rows.append([name, f"{scores['top1']:.1f}", *(f"{a:.1f} ({b})" for a, b in pairs)])
        print("|", " | ".join(rows[-1]), "|", flush=True)
        confusion = [[true, *named.values()] for true, named in scores["confusion"].items()]
        sections[name] = [
            Table(["True, then named", *labels], confusion),
            plot(partial(draw_curves, truths, verdicts), "ROC and precision-recall curves."),
        ]
    note = "On held-out photos, in percent. The paper's figures are in brackets."
    page = render_page("TrashNet splits", {"Summary": [note, Table(COLUMNS, rows)]} | sections)
    (options.out / "report.html").write_bytes(page)


if __name__ == "__main__":
    main()
