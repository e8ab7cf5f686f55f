import pickle
from dataclasses import replace

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from idrl.core.masks import Mask
from idrl.io.datasets.coco import read_coco
from idrl.io.datasets.samples import Instance, Sample
from idrl.models.mask_rcnn import MaskRCNN
from idrl.training.batch import collate
from idrl.training.canvas import Canvas, soft_box
from idrl.training.detector_loss import assign_anchors, detector_losses
from idrl.training.ground import empty_patch, spread
from idrl.training.labelling import is_straight_edged, subject_of
from idrl.training.scenes import Scenes
from idrl.training.settings import DetectorSettings


def test_masks_follow_the_pixels_through_every_augmentation(tmp_path):
    bitmap = np.zeros((600, 800), bool)
    bitmap[200:330, 300:380] = bitmap[200:250, 300:500] = True
    Image.fromarray(bitmap).convert("RGB").save(tmp_path / "a.png")
    mask = Mask.from_bitmap(bitmap)
    samples = [Sample(tmp_path / "a.png", (800, 600), (Instance("a", mask.box, mask),), "")]
    scenes = Scenes(samples, samples, DetectorSettings(crop=256))
    covered, white = [], []
    for step in range(12):
        batch = scenes[step]
        for number, pixels in enumerate(batch.pixels):
            covered.append((batch.masks[batch.owners == number].sum(0) > 127).flatten())
            white.append((pixels.amin(2) > 110).flatten())
    covered, white = torch.cat(covered), torch.cat(white)
    assert (covered & white).sum() / covered.sum() > 0.98
    in_a_worker = pickle.loads(pickle.dumps(Scenes(samples, samples, scenes._settings)))
    assert torch.equal(scenes[3].pixels, in_a_worker[3].pixels)


def test_an_example_of_what_to_reject_is_ground_to_the_detector(toy_coco):
    rejects = [
        replace(sample, instances=tuple(replace(i, label="not waste") for i in sample.instances))
        for sample in read_coco(toy_coco).samples
    ]
    scenes = Scenes(rejects, (), DetectorSettings(crop=128))
    assert not any(len(scenes[step].boxes) for step in range(3))


def test_a_soft_masks_box_is_exact_to_a_fraction_of_a_pixel():
    cover = np.outer([0, 1, 1, 0], [0, 0.25, 1, 1, 0.75, 0]) * 255
    assert soft_box(cover) == (1.75, 1, 4.75, 3)


@given(st.floats(1.5, 300), st.floats(0.3, 1), st.floats(0, 1), st.floats(0, 1))
def test_every_object_however_small_gets_an_anchor(width, aspect, across, down):
    centres = [
        (torch.cartesian_prod(*[torch.arange(384 // stride)] * 2) + 0.5) * stride
        for stride in (4, 8, 16, 32)
    ]
    anchors = torch.cat(
        [torch.cat([c - 2 * s, c + 2 * s], 1) for c, s in zip(centres, (4, 8, 16, 32), strict=True)]
    )
    x, y = across * (384 - width), down * (384 - width)
    boxes = torch.tensor([[x, y, x + width, y + width * aspect]] * 2)
    _, won = assign_anchors(anchors, boxes, torch.arange(2))  # in two pictures, so no rivals
    assert torch.equal(*won) and 1 <= won[0].sum() <= (8 if width < 200 else 32)


def test_a_batch_of_empty_ground_still_teaches():
    losses = detector_losses(MaskRCNN(), collate([Canvas((128, 128))] * 2))
    assert all(loss.isfinite() for loss in losses.values()) and losses["class"] > 0


def test_the_subject_is_found_whichever_side_sam_returns():
    box = np.pad(np.ones((60, 40), bool), ((30, 38), (50, 38)))
    assert np.array_equal(subject_of(box), box) and np.array_equal(subject_of(~box), box)
    assert subject_of(np.random.default_rng(0).random((128, 128)) > 0.5) is None


@given(st.integers(0, 2**32), st.integers(20, 700), st.integers(20, 700))
def test_bare_ground_shows_no_part_of_an_object(seed, width, height):
    rng, pixels = np.random.default_rng(seed), np.zeros((height, width, 3), np.uint8)
    x, y = rng.integers((width, height))
    pixels[y : y + 40, x : x + 40] = 255
    if (patch := empty_patch(pixels, np.array([[x, y, x + 40, y + 40]], float), rng)) is not None:
        frame = spread(patch, (160, 128), rng.uniform(0.8, 4), rng)
        assert frame.shape == (128, 160, 3) and not frame.any()
    else:
        assert max(width, height) < 300


def test_a_flap_is_straight_edged_and_a_bottle_is_not():
    y, x = np.mgrid[:256, :256]
    bottle = (np.hypot(x - 128, (y - 150) / 2) < 45) | ((abs(x - 128) < 12) & (abs(y - 50) < 40))
    assert is_straight_edged(x + 0.3 * y < 200) and not is_straight_edged(bottle)
