import numpy as np
import pytest
from PIL import Image

from idrl import IdrlError
from idrl.inference.ignored_region import IgnoredRegion


@pytest.mark.parametrize(
    ("mode", "rest", "region"),
    [
        ("1", 0, 1),
        ("L", 0, 1),
        ("I;16", 0, 65535),
        ("RGB", "black", "red"),
        ("RGBA", "black", "white"),
        ("RGBA", (255, 255, 255, 0), "black"),
    ],
)
def test_a_mask_is_read_as_it_was_painted(tmp_path, mode, rest, region):
    picture = Image.new(mode, (8, 6), rest)
    picture.paste(Image.new(mode, (8, 2), region), (0, 4))
    picture.save(tmp_path / "mask.png")
    fitted = IgnoredRegion.read(tmp_path / "mask.png").fitted((16, 12))
    assert np.array_equal(fitted.to_array(), np.indices((12, 16))[0] >= 8)


def test_a_mask_of_one_shade_is_refused(tmp_path):
    Image.new("L", (8, 6), 255).save(tmp_path / "mask.png")
    with pytest.raises(IdrlError, match="all one shade"):
        IgnoredRegion.read(tmp_path / "mask.png")
