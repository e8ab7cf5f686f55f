"""Outlines from boxes, or from photos of one object, by SAM 2.1."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import transformers
from tqdm import tqdm

from idrl.core.arrays import Bitmap, Box
from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.masks import Mask
from idrl.io.datasets.coco import write_coco
from idrl.io.datasets.samples import Instance, Sample
from idrl.io.photos import Photo, read_photo
from idrl.models.device import best_device, fast_precision
from idrl.models.pixels import standardise

log = logging.getLogger(__name__)

SAM = "facebook/sam2.1-hiera-tiny"
_LEAST_SUBJECT_QUALITY = 0.85


def label(samples: Sequence[Sample], out: Path, side: int) -> None:
    """Write the photos to a COCO file, with an outline on every object."""
    if out.exists():
        raise IdrlError(ErrorCode.RUN_CONFLICT, f"{out} exists; name a new file")
    if not any(sample.instances for sample in samples):
        raise IdrlError(
            ErrorCode.BAD_DATA,
            "the photos have no boxes or labels; put photos of one object in a folder per label",
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    outliner = Outliner(side)
    progress = tqdm(samples, "outlining", unit="photo", disable=None)
    outlined = [sample for sample in map(outliner.outline, progress) if sample]
    write_coco(out, outlined, f"model-labelled: outlines by {SAM}")
    left_out = len(samples) - len(outlined)
    log.info("%s: %d photos; %d left out with no clear outline", out, len(outlined), left_out)


class Outliner:
    def __init__(self, side: int) -> None:
        """SAM sees each photo stretched to `side`×`side`. It was trained at 1024."""
        library: Any = transformers
        library.logging.set_verbosity_error()
        library.logging.disable_progress_bar()
        config = library.Sam2Config.from_pretrained(SAM)
        config.prompt_encoder_config.image_size = side
        config.vision_config.backbone_feature_sizes = [[side // s] * 2 for s in (4, 8, 16)]
        self._side, self._device = side, best_device()
        self._sam = library.Sam2Model.from_pretrained(SAM, config=config).to(self._device).eval()

    def outline(self, sample: Sample) -> Sample | None:
        """The sample with a mask on every object, or None if one of them has no clear outline.

        A photo is given up whole, because an object left without a mask would be taught as ground.
        """
        if all(instance.mask for instance in sample.instances):
            return sample
        photo = read_photo(sample.path)
        pixels = torch.tensor(photo.render(photo.box, (self._side, self._side)))
        with torch.inference_mode(), fast_precision(self._device):
            features = self._sam.get_image_embeddings(standardise(pixels[None].to(self._device)))
            instances: list[Instance] = []
            for instance in sample.instances:
                mask = instance.mask or self._mask(features, photo, instance.box)
                if mask is None or not mask.area:
                    return None
                instances.append(replace(instance, box=mask.box, mask=mask, area=None))
        return replace(sample, instances=tuple(instances))

    def _mask(self, features: object, photo: Photo, box: Box | None) -> Mask | None:
        if box is None:
            subject = self._subject(features)
            return (
                None if subject is None else Mask.from_logits(subject - 0.5, photo.box, photo.size)
            )
        scale = self._side / np.tile(photo.size, 2)
        _, logits = self._ask(features, input_boxes=[(box * scale).tolist()])
        return _within(Mask.from_logits(logits, photo.box, photo.size), box)

    def _subject(self, features: object) -> Bitmap | None:
        """Asks about the frame, and if need be about its centre.

        An answer that fills the frame may be an object with its backdrop. One at the centre is
        often a part if it is small, such as a label, or straight-edged, such as a box's flap.
        """
        side = self._side
        framed = self._clear(features, 0.01, input_boxes=[[4.0, 4, side - 4, side - 4]])
        if framed is not None and framed.mean() <= 0.8:
            return framed
        central = self._clear(features, 0.2, input_points=[[[side / 2] * 2]], input_labels=[[1]])
        return framed if central is None or is_straight_edged(central) else central

    def _clear(self, features: object, least: float, **prompt: object) -> Bitmap | None:
        """The subject, if SAM is sure of it and it covers more than `least` of the frame."""
        quality, logits = self._ask(features, **prompt)
        subject = subject_of(cv2.resize(logits, (self._side, self._side)) > 0)
        sure = subject is not None and subject.mean() > least and quality >= _LEAST_SUBJECT_QUALITY
        return subject if sure else None

    def _ask(self, features: object, **prompt: object) -> tuple[float, np.ndarray]:
        """The best of SAM's three answers: its estimated IoU, and its logits."""
        tensors = {
            name: torch.tensor([value], device=self._device) for name, value in prompt.items()
        }
        answer = self._sam(image_embeddings=features, multimask_output=True, **tensors)
        quality, best = answer.iou_scores[0, 0].max(0)
        return float(quality), answer.pred_masks[0, 0, best].float().cpu().numpy()


def subject_of(region: Bitmap) -> Bitmap | None:
    """The one solid object that `region` separates from its backdrop, if there is one.

    Prompted with the whole frame, SAM returns the backdrop more often than the object. The object
    is the side that holds more of the middle than of the rim.
    """
    height, width = region.shape
    middle = region[height // 4 : -height // 4, width // 4 : -width // 4]
    rim = np.concatenate([region[4], region[-5], region[:, 4], region[:, -5]])
    side = (region if middle.mean() > rim.mean() else ~region).astype(np.uint8)
    opened = cv2.morphologyEx(side, cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
    outlines, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return None
    solid = np.zeros_like(side)
    cv2.fillPoly(solid, [max(outlines, key=cv2.contourArea)], (1,))
    tidy = (solid != side).sum() < 0.08 * solid.sum()
    return solid.astype(bool) if tidy else None


def is_straight_edged(region: Bitmap) -> bool:
    """Whether a few straight lines bound the region, to a hundredth of its perimeter."""
    outlines, _ = cv2.findContours(
        region.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )
    outline = max(outlines, key=len)
    return len(cv2.approxPolyDP(outline, len(outline) / 100, closed=True)) <= 6


def _within(mask: Mask, box: Box) -> Mask:
    x, y, _, _ = mask.box
    x0, y0, x1, y1 = np.maximum(np.round(box).astype(int) - (x, y, x, y), 0).tolist()
    return Mask.from_bitmap(mask.window()[y0:y1, x0:x1], mask.size, x + x0, y + y0)
