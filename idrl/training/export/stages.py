"""Turns each stage's trained weights into its graphs, at the precision asked for."""

import logging
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path

import numpy as np
import onnx_ir as ir

from idrl.core.arrays import Pixels
from idrl.core.options import Precision
from idrl.inference.crops import cut_crops
from idrl.inference.detector import padded, working_size
from idrl.io.datasets.samples import Sample, evenly
from idrl.io.photos import read_photo
from idrl.models.dqln import Closer, Dqln, Glance
from idrl.models.torch_network import TorchNetwork
from idrl.training.detector import load_detector
from idrl.training.export.editing import scope_of
from idrl.training.export.fp16 import halve
from idrl.training.export.graphs import to_onnx
from idrl.training.export.int8 import quantise, store_weights_in_int8

log = logging.getLogger(__name__)

_PICTURES = 40
_CROPS = 256


def detector_graphs(
    weights: Path, pixels: int, precision: Precision, samples: Sequence[Sample]
) -> dict[str, ir.Model]:
    """The heads stay in float32: they are small, and they place the outlines."""
    log.info("exporting the detector")
    model = load_detector(weights)
    model.proposer.backbone.layer_by_layer = True
    picture, boxes = np.zeros((1, 128, 160, 3), np.uint8), np.array([[8, 8, 40, 40]], np.float32)
    features = TorchNetwork(model.proposer)(pixels=picture)["features"]
    proposer = to_onnx(model.proposer, {"pixels": picture})
    if precision == "int8":
        photos = (read_photo(sample.path) for sample in evenly(samples, _PICTURES))
        views = (photo.render(photo.box, working_size(photo.size, pixels)) for photo in photos)
        batches = ({"pixels": padded(view)} for view in views)
        quantise(proposer, batches, lambda layer: "/outputs." not in scope_of(layer))
    elif precision == "fp16":
        halve(proposer)
    return {
        "proposer": proposer,
        "box_head": to_onnx(model.box_head, {"features": features, "proposals": boxes}),
        "mask_head": to_onnx(
            model.mask_head, {"features": features, "pixels": picture, "boxes": boxes}
        ),
    }


def classifier_graphs(
    weights: Path, precision: Precision, samples: Sequence[Sample]
) -> dict[str, ir.Model]:
    """The glance only stores its weights in int8: MobileNetV3 is no faster computing in it."""
    log.info("exporting the classifier")
    trained = Dqln.load(weights)
    first, crop = Glance(trained), np.zeros((1, trained.side, trained.side, 3), np.uint8)
    state = TorchNetwork(first)(crops=crop)["state"]
    glance = to_onnx(first, {"crops": crop})
    closer = to_onnx(Closer(trained), {"crops": crop, "state": state})
    if precision == "int8":
        crops = batched(_crops(samples, trained.side, trained.margin), 8, strict=False)
        batches = ({"crops": np.stack(each), "state": state.repeat(len(each), 0)} for each in crops)
        quantise(closer, batches, lambda layer: ".blocks." in scope_of(layer))
        store_weights_in_int8(glance)
    elif precision == "fp16":
        halve(glance)
        halve(closer)
    return {"glance": glance, "closer": closer}


def _crops(samples: Sequence[Sample], side: int, margin: float) -> Iterator[Pixels]:
    for sample in evenly(samples, _CROPS):
        photo = read_photo(sample.path)
        box = next((instance.box for instance in sample.instances if instance.box), photo.box)
        yield cut_crops(photo, [box], side, margin)[0]
