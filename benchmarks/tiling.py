"""The share of AP50 that `thorough` keeps when photos are laid 4×4 into one large picture.

python benchmarks/tiling.py data/taco/test.json
"""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace
from itertools import batched
from pathlib import Path

import numpy as np
from PIL import Image

from idrl import Pipeline
from idrl.core.masks import Mask
from idrl.evaluation.mask_ap import LEAST_SCORE, MaskMatches
from idrl.evaluation.scoring import detect_all
from idrl.inference.profiles import OBJECT_CAPS
from idrl.io.datasets.formats import Reader
from idrl.io.datasets.samples import Sample


def mosaic(samples: tuple[Sample, ...], path: Path, rng: np.random.Generator) -> Sample:
    """At a random offset, so that the photos' edges do not line up with the tiles'."""
    width, height = samples[0].size
    left, top = rng.integers((width, height)).tolist()
    picture, instances = Image.new("RGB", (left + 4 * width, top + 4 * height), "grey"), []
    for number, sample in enumerate(samples):
        x, y = left + number % 4 * width, top + number // 4 * height
        picture.paste(Image.open(sample.path), (x, y))
        for instance in sample.instances:
            x0, y0, _, _ = instance.mask.box
            mask = Mask.from_bitmap(instance.mask.window(), picture.size, x + x0, y + y0)
            instances.append(replace(instance, mask=mask, box=mask.box))
    picture.save(path)
    return Sample(path, picture.size, tuple(instances), path.name)


def ap50(pipeline: Pipeline, samples: list[Sample], profile: str) -> float:
    found = detect_all(pipeline, samples, profile, LEAST_SCORE)
    return MaskMatches(samples, found, OBJECT_CAPS[profile]).average_precision()["ap50"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    by_size = defaultdict(list)
    for sample in Reader().read([parser.parse_args().data]):
        by_size[sample.size].append(sample)
    sets = [
        s for alike in by_size.values() for s in batched(alike, 16, strict=False) if len(s) == 16
    ]
    pipeline, rng = Pipeline.load(), np.random.default_rng(0)
    alone = ap50(pipeline, [sample for each in sets for sample in each], "default")
    with tempfile.TemporaryDirectory() as folder:
        mosaics = [mosaic(each, Path(folder, f"{n}.bmp"), rng) for n, each in enumerate(sets)]
        tiled = ap50(pipeline, mosaics, "thorough")
    print(f"{len(sets)} mosaics: AP50 {tiled:.1f} against {alone:.1f} alone, {tiled / alone:.0%}")


if __name__ == "__main__":
    main()
