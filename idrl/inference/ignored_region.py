"""A fixed part of the picture, such as a vehicle's bonnet, whose objects are left out."""

import hashlib
import io
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from idrl.core.arrays import Size
from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.masks import Mask
from idrl.core.result import Result
from idrl.io.photos import FORMATS


@dataclass(frozen=True)
class IgnoredRegion:
    mask: Mask

    @classmethod
    def read(cls, path: Path) -> Self:
        """The picture's light part or, if some of it is transparent, its opaque part."""
        try:
            image = Image.open(io.BytesIO(path.read_bytes()), formats=FORMATS)
            alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
            values = np.asarray(alpha or 255)
            if values.min() == 255:
                values = np.asarray(image.convert("F"))
        except (OSError, ValueError, SyntaxError) as error:
            cause = getattr(error, "strerror", None) or "it is not a whole picture"
            raise IdrlError(ErrorCode.BAD_OPTION, f"cannot read {path}: {cause}") from error
        # Halfway between its extremes, so that masks of 0 and 1 work as well.
        bitmap = values > (float(values.min()) + float(values.max())) / 2
        if not bitmap.any():
            raise IdrlError(
                ErrorCode.BAD_OPTION,
                f"{path} is all one shade; paint the region to leave out white, and the rest black",
            )
        return cls(Mask.from_bitmap(bitmap))

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr(self.mask.to_rle()).encode()).hexdigest()[:16]

    def fitted(self, size: Size) -> Mask:
        """The region in a picture of `size`, which must have the same shape."""
        width, height = self.mask.size
        if abs(width * size[1] / (height * size[0]) - 1) > 0.02:
            raise IdrlError(
                ErrorCode.BAD_DATA,
                f"a picture of {size[0]}×{size[1]} has not the shape of the --ignore mask, "
                f"{width}×{height}",
            )
        return _resized(self.mask, size)

    def covers(self, mask: Mask) -> bool:
        """Whether most of an object lies in the region."""
        return 2 * self.fitted(mask.size).overlap(mask) > mask.area

    def clear(self, result: Result) -> Result:
        self.fitted((result.width, result.height))  # a misfit is an error with no objects too
        return replace(result, objects=[o for o in result.objects if not self.covers(o.mask)])


@lru_cache(8)
def _resized(mask: Mask, size: Size) -> Mask:
    picture = Image.fromarray(mask.to_array()).resize(size, Image.Resampling.NEAREST)
    return Mask.from_bitmap(np.asarray(picture))
