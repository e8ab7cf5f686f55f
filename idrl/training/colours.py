"""Changes of light and camera that leave a picture's labels true."""

import cv2
import numpy as np

from idrl.core.arrays import Pixels

_LUMA = np.array([0.299, 0.587, 0.114])


def relit(pixels: Pixels, rng: np.random.Generator, strength: float = 1) -> Pixels:
    """Random exposure, contrast, saturation and white balance, and now and then a blur."""
    exposure, contrast, saturation = np.exp(rng.normal(0, (0.16, 0.13, 0.22)) * strength)
    gains = exposure * np.exp(rng.normal(0, 0.035 * strength, 3))
    mixing = (saturation * np.eye(3) + (1 - saturation) * _LUMA) * gains[:, None] * contrast
    lit = cv2.transform(pixels, np.column_stack([mixing, gains * 115 * (1 - contrast)]))
    if rng.random() < 0.08 * strength:
        lit = cv2.GaussianBlur(lit, (5, 5), rng.uniform(0.5, 1.2))
    return np.asarray(lit, np.uint8)
