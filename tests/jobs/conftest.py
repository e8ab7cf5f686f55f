"""A pipeline that finds coloured patches, for the logic around the model."""

import numpy as np
import pytest
from PIL import Image

from idrl import Pipeline
from idrl.core.masks import Mask
from idrl.core.options import Options
from idrl.core.result import Verdict
from idrl.inference.detector import Detection
from idrl.jobs.analysis import Analysis


class Patches:
    """Both stages. Red is metal, green is glass, and blue is plastic that needs review."""

    def __init__(self, labels):
        self.labels = labels

    def warm_up(self):
        pass

    def find(self, photo, region, pixels, least):
        from cv2 import connectedComponents

        picture = photo.render(photo.box, photo.size)
        red, green, blue = np.moveaxis(picture, 2, 0).astype(np.int16)
        vivid = (abs(red - green) > 100) | (abs(green - blue) > 100)
        count, numbers = connectedComponents(vivid.view(np.uint8))
        masks = [Mask.from_bitmap(numbers == number) for number in range(1, count)]
        found = [Detection(mask, 0.9 if mask.area > 150 else 0.75) for mask in masks]
        return [each for each in found if each.score >= least and each.mask.area > 20]

    def judge(self, photo, boxes, glance_only=False):
        return [self._name(photo.render(box, (1, 1)).argmax()) for box in boxes]

    def _name(self, channel):
        label, score = (("metal", 0.9), ("glass", 0.8), ("plastic", 0.5))[channel]
        scores = dict.fromkeys(self.labels, (1 - score) / 5) | {label: score}
        return Verdict(label, label == "plastic", scores, False)


class PatchPipeline(Pipeline):
    def __init__(self, manifest, networks, limits=None, scheme=None):
        super().__init__(manifest, dict.fromkeys(networks), limits, scheme)
        self.detector = self.classifier = Patches(manifest.labels)


@pytest.fixture(scope="session")
def patches(pipeline):
    return PatchPipeline(pipeline.manifest, pipeline.networks)


@pytest.fixture(scope="session")
def shipped():
    """On ONNX Runtime, which each new process has ready several seconds sooner."""
    return Pipeline.load(runtime="onnxruntime")


@pytest.fixture
def analysis(patches):
    return Analysis(patches, Options(min_detection=0.5))


@pytest.fixture(scope="session")
def paint():
    """Writes a 96×64 photo with a 20×10 patch of each colour, in a row."""

    def paint(path, *colours, **options):
        photo = Image.new("RGB", (96, 64), "grey")
        for number, colour in enumerate(colours):
            photo.paste(colour, (4 + 30 * number, 20, 24 + 30 * number, 30))
        path.parent.mkdir(parents=True, exist_ok=True)
        photo.save(path, quality=100, subsampling=0, **options)

    return paint


@pytest.fixture(scope="session")
def belt():
    """Pictures of 320×160. Each piece is its colour, its size, and its centre in every frame."""

    def belt(*pieces):
        pictures = []
        for centres in zip(*(centres for _, _, centres in pieces), strict=True):
            pictures.append(picture := Image.new("RGB", (320, 160), "grey"))
            for (colour, (width, height), _), (x, y) in zip(pieces, centres, strict=True):
                x, y = round(x - width / 2), round(y - height / 2)
                picture.paste(colour, (x, y, x + width, y + height))
        return pictures

    return belt
