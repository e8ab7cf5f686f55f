"""Chooses the default `min_detection`."""

import numpy as np

from idrl.evaluation.mask_ap import MaskMatches
from idrl.inference.detector import WEAK_SCORE


def choose_threshold(matches: MaskMatches) -> float:
    """The highest threshold whose F-score at mask IoU 0.5 is within 1% of the best.

    The F-score is flat around its peak, and the high end of that has the fewest false alarms.
    """
    scores, hits, objects = matches.at_half_iou()
    thresholds = np.arange(round(WEAK_SCORE * 100), 96) / 100
    found = np.array([(scores >= threshold).sum() for threshold in thresholds])
    right = np.array([hits[scores >= threshold].sum() for threshold in thresholds])
    # Neighbours vote too, which evens out noise and keeps the choice away from a cliff.
    f_scores = np.convolve(right / np.maximum(objects + found, 1), np.ones(7), "same")
    return float(thresholds[f_scores >= 0.99 * f_scores.max()].max())
