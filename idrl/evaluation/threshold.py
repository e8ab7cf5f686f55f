"""Chooses the default `min_detection`."""

import numpy as np

from idrl.evaluation.mask_ap import MaskMatches

LEAST_THRESHOLD = 0.2
_BETA = 0.5


def choose_threshold(matches: MaskMatches) -> float:
    """The threshold with the best F-score at mask IoU 0.5, precision weighing twice as much.

    A false alarm sends someone to clean a clean street, while what is missed is mostly a speck.
    """
    scores, hits, objects = matches.at_half_iou()
    thresholds = np.arange(round(LEAST_THRESHOLD * 100), 96) / 100
    found = np.array([(scores >= threshold).sum() for threshold in thresholds])
    right = np.array([hits[scores >= threshold].sum() for threshold in thresholds])
    f_scores = right / np.maximum(_BETA**2 * objects + found, 1e-9)
    # The curve is flat and noisy around its peak, so neighbours vote too.
    return float(thresholds[np.convolve(f_scores, np.ones(7), "same").argmax()])
