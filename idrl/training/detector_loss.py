"""What the detector is taught: targets and losses for its proposals, boxes and masks."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_area, box_iou, generalized_box_iou_loss, nms

from idrl.models.mask_rcnn import MASK_SIDE, MaskRCNN, move_boxes, pool
from idrl.training.scenes import Batch, Truth

_POSITIVES_PER_OBJECT = 8
_MOST_POSITIVES = 32
_PROPOSALS = 40
_MASKS = 14


def detector_losses(model: MaskRCNN, batch: Batch) -> dict[str, Tensor]:
    features, anchors, logits, deltas = model.proposer.everywhere(batch.pixels)
    features = features.contiguous()
    boxes = move_boxes(anchors, deltas)
    losses = _proposal_losses(anchors, logits, boxes, batch.truths)

    regions = [
        _regions(*picture) for picture in zip(logits, boxes.detach(), batch.truths, strict=True)
    ]
    proposals, wanted, hit = (torch.cat([region[k] for region in regions]) for k in (0, 2, 3))
    owners = torch.cat([torch.full_like(region[1], n) for n, region in enumerate(regions)])
    judged, refined = model.box_head.judge(features, proposals, owners)
    losses["class"] = F.binary_cross_entropy_with_logits(judged, hit.float())
    losses["box"] = generalized_box_iou_loss(refined[hit], wanted[hit], "sum") / (hit.sum() + 1)

    objects = torch.cat([region[1] for region in regions])
    chosen = hit.nonzero()[:, 0]
    chosen = chosen[torch.randperm(len(chosen))[: _MASKS * len(regions)].sort().values]
    if len(chosen) > 1:
        drawn = model.mask_head.draw(
            features, batch.pixels, refined[chosen].detach(), owners[chosen]
        )
        losses |= _mask_losses(*drawn, owners[chosen], objects[chosen], batch.truths)
    return losses


def assign_anchors(anchors: Tensor, objects: Tensor) -> Tensor:
    """For each anchor, the index of the object that it must find, or -1.

    An object takes the anchors of about its size that lie nearest to its centre. Matching by IoU
    would give an object of a few pixels none at all. One that outgrows the largest anchors takes
    more of them, since nothing tells its centre from the places around it.
    """
    if not len(objects):
        return torch.full((len(anchors),), -1, device=anchors.device)
    side = anchors[:, 2] - anchors[:, 0]
    size = objects[:, 2:] - objects[:, :2]
    extent = (size.prod(1).sqrt() + size.amax(1)) / 2
    misfit = (extent.clamp(side.min(), side.max() * 1.6)[:, None] / (side * 1.25)).log2().abs()
    reach = (size[:, :, None] * 0.4).maximum(side * 0.2)
    offset = (objects[:, :2] + size / 2)[:, :, None] - (anchors[:, :2] + anchors[:, 2:]).T / 2
    distance = (offset.abs() / reach).amax(1)
    cost = torch.where((distance < 1) & (misfit < 0.9), distance + misfit * 0.5, torch.inf)
    best, places = cost.topk(_MOST_POSITIVES, largest=False)
    wanted = _POSITIVES_PER_OBJECT * (extent / (side.max() * 1.6)).clamp(min=1).square()
    best[torch.arange(_MOST_POSITIVES, device=best.device) >= wanted[:, None]] = torch.inf
    lowest, owner = torch.full_like(cost, torch.inf).scatter_(1, places, best).min(0)
    return torch.where(lowest.isfinite(), owner, -1)


def _proposal_losses(
    anchors: Tensor, logits: Tensor, boxes: Tensor, truths: Sequence[Truth]
) -> dict[str, Tensor]:
    """Quality focal loss (Li et al. 2020): a proposal's score should equal its IoU."""
    quality, counted = torch.zeros_like(logits), torch.ones_like(logits)
    centres = (anchors[:, :2] + anchors[:, 2:]) / 2
    errors, shares = [], []
    for picture, truth in enumerate(truths):
        owner = assign_anchors(anchors, truth.boxes)
        positive = owner >= 0
        found, wanted = boxes[picture, positive], truth.boxes[owner[positive]]
        errors.append(generalized_box_iou_loss(found, wanted))
        taken = owner[positive].bincount()[owner[positive]]
        shares.append((_POSITIVES_PER_OBJECT / taken).clamp(max=1))
        quality[picture, positive] = box_iou(found.detach(), wanted).diagonal().clamp(min=0.1)
        within = (centres[:, None] > truth.ignored[:, :2]) & (
            centres[:, None] < truth.ignored[:, 2:]
        )
        counted[picture, within.all(2).any(1) & ~positive] = 0
    error, share = torch.cat(errors), torch.cat(shares)
    focus = (logits.sigmoid() - quality).square() * counted
    entropy = F.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    positives = share.sum().clamp(min=32)
    return {
        "objectness": 3 * (entropy * focus).sum() / positives,
        "proposal": 2 * (error * share).sum() / positives,
    }


@torch.no_grad()
def _regions(logits: Tensor, boxes: Tensor, truth: Truth) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Regions for the heads, each one's nearest object and its box, and whether it hits that.

    They are the strongest proposals, false alarms among them, and a loose box on each object.
    """
    scores, places = logits.topk(400)
    proposals = boxes[places][nms(boxes[places], scores, 0.65)[:_PROPOSALS]]
    loose = move_boxes(truth.boxes, torch.randn_like(truth.boxes) * 0.09)
    proposals = torch.cat([proposals, loose[torch.randperm(len(loose))[:_PROPOSALS]]])
    objects = torch.cat([truth.boxes, proposals.new_tensor([[-9, -9, -8, -8]])])  # never empty
    iou, nearest = box_iou(proposals, objects).max(1)
    hit = iou >= 0.5
    low = proposals[:, None, :2].maximum(truth.ignored[:, :2])
    high = proposals[:, None, 2:].minimum(truth.ignored[:, 2:])
    unknown = (high - low).clamp(min=0).prod(2).sum(1) > box_area(proposals) / 2
    kept = hit | ~unknown | (torch.arange(len(hit), device=hit.device) == 0)
    return proposals[kept], nearest[kept], objects[nearest[kept]], hit[kept]


def _mask_losses(
    frames: Tensor,
    logits: Tensor,
    quality: Tensor,
    owners: Tensor,
    objects: Tensor,
    truths: Sequence[Truth],
) -> dict[str, Tensor]:
    targets, areas = [], []
    for picture, truth in enumerate(truths):
        mine = owners == picture
        masks = truth.masks[objects[mine], None].float()
        order = torch.arange(len(masks), device=masks.device)
        targets.append(pool(masks, frames[mine], order, MASK_SIDE, stride=1, samples=2)[:, 0])
        areas.append(masks.sum((1, 2, 3)) / 255)
    # Sharpened, because resampling blurs a small mask twice and its true edge is hard.
    target = ((torch.cat(targets) / 255 - 0.5) * 2 + 0.5).clamp(0, 1)
    drawn = logits.sigmoid()
    dice = 1 - (2 * (drawn * target).sum((1, 2)) + 1) / ((drawn + target).sum((1, 2)) + 1)
    cells = torch.cat(areas) * MASK_SIDE**2 / box_area(frames)
    shared = ((logits > 0) * target).sum((1, 2))
    union = (logits > 0).sum((1, 2)) + cells.maximum(target.sum((1, 2))) - shared
    return {
        "mask": 1.5 * F.binary_cross_entropy_with_logits(logits, target) + dice.mean(),
        "quality": F.binary_cross_entropy_with_logits(quality, shared / union.clamp(min=1)),
    }
