import numpy as np
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from idrl.core.boxes import box_iou, nms

corners_and_sizes = arrays(
    float, st.tuples(st.integers(0, 12), st.just(4)), elements=st.integers(1, 30)
)
boxes = corners_and_sizes.map(lambda a: np.hstack([a[:, :2], a[:, :2] + a[:, 2:]]))


@given(boxes, boxes)
def test_iou_agrees_with_torchvision(first, second):
    expected = torchvision.ops.box_iou(torch.tensor(first), torch.tensor(second))
    np.testing.assert_allclose(box_iou(first, second), expected)


@given(boxes, st.integers(0, 99))
def test_suppression_agrees_with_torchvision(boxes, seed):
    scores = np.random.default_rng(seed).random(len(boxes))
    expected = torchvision.ops.nms(torch.tensor(boxes), torch.tensor(scores), 0.3001)
    assert nms(boxes, scores, 0.3001).tolist() == expected.tolist()
