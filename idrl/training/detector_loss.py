"""What the detector is taught: targets and losses for its proposals, boxes and masks."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_area, box_iou, generalized_box_iou_loss, nms

from idrl.models.mask_rcnn import MASK_SIDE, MaskRCNN, move_boxes, pool
from idrl.training.batch import Batch

_POSITIVES_PER_OBJECT = 8
_MOST_POSITIVES = 32
_CANDIDATES = 400
_PROPOSALS = 40
_MASKS = 14


def detector_losses(model: MaskRCNN, batch: Batch) -> dict[str, Tensor]:
    features, anchors, logits, deltas = model.proposer.everywhere(batch.pixels)
    features = features.contiguous()
    boxes = move_boxes(anchors, deltas)
    losses = _proposal_losses(anchors, logits, boxes, batch)

    proposals, owners, objects = _regions(logits, boxes.detach(), batch)
    judged, refined = model.box_head.judge(features, proposals, owners)
    hits = (objects >= 0).nonzero()[:, 0]
    losses["class"] = F.binary_cross_entropy_with_logits(judged, (objects >= 0).float())
    error = generalized_box_iou_loss(refined[hits], batch.boxes[objects[hits]], "sum")
    losses["box"] = error / (len(hits) + 1)

    chosen = hits[torch.randperm(len(hits), device=hits.device)[: _MASKS * len(batch.pixels)]]
    if len(chosen) > 1:
        drawn = model.mask_head.draw(
            features, batch.pixels, refined[chosen].detach(), owners[chosen]
        )
        losses |= _mask_losses(*drawn, batch.masks[objects[chosen], None].float())
    return losses


def assign_anchors(anchors: Tensor, objects: Tensor, owners: Tensor) -> tuple[Tensor, Tensor]:
    """Each object's 32 best anchors, numbered through the batch, and which of them must find it.

    An object takes the anchors of about its size that lie nearest to its centre. Matching by IoU
    would give an object of a few pixels none at all. One that outgrows the largest anchors takes
    more of them, since nothing tells its centre from the places around it.
    """
    side = anchors[:, 2] - anchors[:, 0]
    size = objects[:, 2:] - objects[:, :2]
    extent = (size.prod(1).sqrt() + size.amax(1)) / 2
    misfit = (extent.clamp(side.min(), side.max() * 1.6)[:, None] / (side * 1.25)).log2().abs()
    reach = (size[:, :, None] * 0.4).maximum(side * 0.2)
    offset = (objects[:, :2] + size / 2)[:, :, None] - (anchors[:, :2] + anchors[:, 2:]).T / 2
    distance = (offset.abs() / reach).amax(1)
    cost = torch.where((distance < 1) & (misfit < 0.9), distance + misfit * 0.5, torch.inf)
    cost, places = cost.topk(_MOST_POSITIVES, largest=False)
    wanted = _POSITIVES_PER_OBJECT * (extent / (side.max() * 1.6)).clamp(min=1).square()
    cost = cost.where(
        torch.arange(_MOST_POSITIVES, device=cost.device) < wanted[:, None], torch.inf
    )
    places = places + owners[:, None] * len(anchors)
    _, contests = torch.unique(places, return_inverse=True)
    lowest = torch.full_like(cost.flatten(), torch.inf)
    lowest.scatter_reduce_(0, contests.flatten(), cost.flatten(), "amin")
    return places, cost.isfinite() & (cost == lowest[contests])


def _proposal_losses(
    anchors: Tensor, logits: Tensor, boxes: Tensor, batch: Batch
) -> dict[str, Tensor]:
    """Quality focal loss (Li et al. 2020): a proposal's score should equal its IoU."""
    places, won = assign_anchors(anchors, batch.boxes, batch.owners)
    found = boxes.flatten(0, 1).index_select(0, places.flatten()).view(*places.shape, 4)
    error = generalized_box_iou_loss(found, batch.boxes[:, None].expand_as(found))
    share = won * (_POSITIVES_PER_OBJECT / won.sum(1, keepdim=True)).clamp(max=1)
    iou = box_iou(found.detach(), batch.boxes[:, None])[..., 0].clamp(min=0.1) * won
    quality = torch.zeros_like(logits).flatten()
    quality = quality.scatter_reduce(0, places.flatten(), iou.flatten(), "amax").view_as(logits)

    centres, ignored = (anchors[:, :2] + anchors[:, 2:]) / 2, batch.ignored[:, :, None]
    unknown = ((centres > ignored[..., :2]) & (centres < ignored[..., 2:])).all(3).any(1)
    focus = (logits.sigmoid() - quality).square() * (~unknown | (quality > 0))
    entropy = F.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    positives = share.sum().clamp(min=8 * len(logits))
    return {
        "objectness": 3 * (entropy * focus).sum() / positives,
        "proposal": 2 * (error * share).sum() / positives,
    }


@torch.no_grad()
def _regions(logits: Tensor, boxes: Tensor, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """Regions for the heads, the picture that each lies in, and the object that it hits, or -1.

    They are the strongest proposals, false alarms among them, and a loose box on each object.
    """
    scores, places = logits.topk(_CANDIDATES)
    candidates = boxes.take_along_dim(places[..., None], 1)
    apart = torch.arange(len(boxes), device=boxes.device)[:, None, None] * 4096
    survivors = nms((candidates + apart).flatten(0, 1), scores.flatten(), 0.65)
    kept = torch.zeros_like(scores, dtype=torch.bool)
    kept.view(-1).index_fill_(0, survivors, True)
    owners, ranks = (kept & (kept.cumsum(1) <= _PROPOSALS)).nonzero().unbind(1)
    loose = move_boxes(batch.boxes, torch.randn_like(batch.boxes) * 0.09)
    regions, owners = (
        torch.cat([candidates[owners, ranks], loose]),
        torch.cat([owners, batch.owners]),
    )

    iou = box_iou(regions, batch.boxes) * (owners[:, None] == batch.owners)
    objects = F.pad(iou, (1, 0), value=0.5).argmax(1) - 1
    ignored = batch.ignored[owners]
    low, high = regions[:, None, :2].maximum(ignored[..., :2]), regions[:, None, 2:]
    unknown = (high.minimum(ignored[..., 2:]) - low).clamp(min=0).prod(2).sum(1)
    counted = (objects >= 0) | (unknown <= box_area(regions) / 2)
    counted[0] = True  # never empty
    chosen = counted.nonzero()[:, 0]
    return regions[chosen], owners[chosen], objects[chosen]


def _mask_losses(
    frames: Tensor, logits: Tensor, quality: Tensor, masks: Tensor
) -> dict[str, Tensor]:
    order = torch.arange(len(masks), device=masks.device)
    cover = pool(masks, frames, order, MASK_SIDE, stride=1, samples=2)[:, 0]
    # Sharpened, because resampling blurs a small mask twice and its true edge is hard.
    target = ((cover / 255 - 0.5) * 2 + 0.5).clamp(0, 1)
    drawn = logits.sigmoid()
    dice = 1 - (2 * (drawn * target).sum((1, 2)) + 1) / ((drawn + target).sum((1, 2)) + 1)
    cells = masks.sum((1, 2, 3)) / 255 * MASK_SIDE**2 / box_area(frames)
    shared = ((logits > 0) * target).sum((1, 2))
    union = (logits > 0).sum((1, 2)) + cells.maximum(target.sum((1, 2))) - shared
    return {
        "mask": 1.5 * F.binary_cross_entropy_with_logits(logits, target) + dice.mean(),
        "quality": F.binary_cross_entropy_with_logits(quality, shared / union.clamp(min=1)),
    }
