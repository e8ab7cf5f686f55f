"""How well crops are named: top-1, per-class figures, the confusion matrix and calibration."""

from collections.abc import Sequence

import numpy as np

from idrl.core.arrays import Floats
from idrl.core.result import Verdict
from idrl.evaluation.intervals import bootstrap


def label_scores(
    truths: Sequence[str], verdicts: Sequence[Verdict], groups: Sequence[str], labels: Sequence[str]
) -> dict[str, object]:
    """Shares are in percent. Every crop counts, whether or not it needs review."""
    confusion = np.zeros((len(labels), len(labels)), int)
    for truth, verdict in zip(truths, verdicts, strict=True):
        confusion[labels.index(truth), labels.index(verdict.label)] += 1
    hits, shown, named = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    f_scores = 200 * hits / np.maximum(shown + named, 1)
    right = np.array([truth == v.label for truth, v in zip(truths, verdicts, strict=True)])
    answered = np.array([not verdict.needs_review for verdict in verdicts])
    return {
        "crops": len(truths),
        "top1": 100 * right.mean(),
        "intervals": bootstrap(groups, lambda crops: {"top1": 100 * float(right[crops].mean())}),
        "macro_f_score": f_scores[shown > 0].mean(),
        "calibration_error": calibration_error(np.array([v.confidence for v in verdicts]), right),
        "needs_review": 100 * (1 - answered.mean()),
        "right_without_review": percent(right[answered].sum(), answered.sum()),
        "looked_closer": 100 * np.mean([verdict.looked_closer for verdict in verdicts]),
        "classes": {
            label: {
                "crops": int(shown[k]),
                "precision": percent(hits[k], named[k]),
                "recall": percent(hits[k], shown[k]),
                "f_score": f_scores[k],
            }
            for k, label in enumerate(labels)
        },
        "confusion": {
            label: dict(zip(labels, row.tolist(), strict=True))
            for label, row in zip(labels, confusion, strict=True)
        },
    }


def calibration_error(confidence: Floats, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten equal bins of confidence."""
    bins = np.minimum((confidence * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def percent(part: float, whole: float) -> float | None:
    return float(100 * part / whole) if whole else None
