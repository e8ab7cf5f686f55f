"""Names for the array types that cross module borders."""

import numpy as np
from numpy.typing import NDArray

type Pixels = NDArray[np.uint8]
"""(height, width, 3) RGB, or a stack of such pictures."""

type Bitmap = NDArray[np.bool_]
type Floats = NDArray[np.floating]
type Indices = NDArray[np.int64]

type Size = tuple[int, int]
"""Width, height."""

type Box = tuple[float, float, float, float]
"""x0 y0 x1 y1. Pixel (i, j) covers the square from (i, j) to (i + 1, j + 1)."""
