"""CE-Text's targets and loss."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from e2vts.runtime.detection.postprocessing import compute_grid_centers

from ...data.examples import Scene
from ...networks.ce_text import BOXES_PER_CELL, CELL_HEIGHT, CELL_WIDTH
from ...networks.layers import get_constant
from .base import Batch, Logits
from .detection import DetectionTask

_CELL_SIZE = np.array([CELL_WIDTH, CELL_HEIGHT], np.float32)
_ANCHOR_SPACING = _CELL_SIZE / np.array([1, BOXES_PER_CELL], np.float32)
_MIN_TEXT_HEIGHT = 7
"""In pixels; the loss ignores smaller words."""
# Indices into the target's last axis.
_POSITIVE_WEIGHT = 0
_IS_SUPERVISED = 1
_OFFSET = slice(2, 4)
_SIZE = slice(4, 6)


class CeTextTask(DetectionTask):
    batch_pixels = 24 * 256 * 256
    shapes = ((320, 192), (448, 256))
    text_heights = (14, 120)
    rotate = False

    def build_targets(self, scene: Scene) -> np.ndarray:
        """Return targets (rows, columns, BOXES_PER_CELL, 6); anchors near a word's center predict it."""
        height, width = scene.load_image().shape[:2]
        anchors = (
            compute_grid_centers(height // CELL_HEIGHT, width // CELL_WIDTH, BOXES_PER_CELL) * _CELL_SIZE
        )
        target = np.zeros((*anchors.shape[:3], 6), np.float32)
        target[..., _IS_SUPERVISED] = target[..., _SIZE] = 1
        low, high = (
            np.clip(corner, 0, (width, height)) for corner in (scene.quads.min(1), scene.quads.max(1))
        )
        visible = (high - low).min(1) > 2
        if not visible.any():
            return target
        centers = ((low + high) / 2)[visible]
        sizes = (high - low)[visible]
        is_scored = scene.is_scored[visible] & (sizes[:, 1] >= _MIN_TEXT_HEIGHT)
        offsets = centers - anchors[..., None, :]
        distance = (np.abs(offsets) / np.maximum(sizes * (0.4, 0.25), _ANCHOR_SPACING / 2)).max(-1)
        on_ignored = (
            (np.abs(offsets) <= np.maximum(sizes, _ANCHOR_SPACING) / 2).all(-1)[..., ~is_scored].any(-1)
        )
        distance[..., ~is_scored] = np.inf
        word = distance.argmin(-1)
        is_positive = distance.min(-1) <= 1
        target[..., _IS_SUPERVISED] = is_positive | ~on_ignored
        target[is_positive, _POSITIVE_WEIGHT] = np.bincount(word[is_positive])[word[is_positive]] ** -0.5
        target[is_positive, _OFFSET] = centers[word[is_positive]] - anchors[is_positive]
        target[is_positive, _SIZE] = sizes[word[is_positive]]
        return target

    def compute_label_loss(self, logits: Logits, batch: Batch) -> Tensor:

        target = batch[1].float()
        is_labeled = batch[2][:, 0, None, None, None]
        offset, size = (
            logits[name].unflatten(1, (BOXES_PER_CELL, 2)).movedim(2, -1) for name in ("offsets", "sizes")
        )
        offset = offset * get_constant((CELL_WIDTH, CELL_HEIGHT), offset.device)
        size = size.clamp(max=7).exp()
        true_offset = target[..., _OFFSET]
        true_size = target[..., _SIZE]
        positive_weight = target[..., _POSITIVE_WEIGHT] * is_labeled

        ends = offset + size / 2, true_offset + true_size / 2
        starts = offset - size / 2, true_offset - true_size / 2
        overlap_size = (torch.minimum(*ends) - torch.maximum(*starts)).clamp(min=0)
        # The gradient of `prod` looks for zeros on the host, which no CUDA graph can.
        intersection, area, true_area = (
            sides[..., 0] * sides[..., 1] for sides in (overlap_size, size, true_size)
        )
        iou = intersection / (area + true_area - intersection)
        hull = torch.maximum(*ends) - torch.minimum(*starts)
        regression_loss = ((offset - true_offset).abs() / hull).sum(-1) + 0.3 * (
            size / true_size
        ).log().abs().sum(-1)

        # The paper's confidence: the probability of text times the box's IoU.
        confidence = iou.detach() * (positive_weight > 0)
        weight = (
            torch.where(positive_weight > 0, positive_weight, 0.5) * target[..., _IS_SUPERVISED] * is_labeled
        )
        entropy = functional.binary_cross_entropy_with_logits(
            logits["score"], confidence, weight, reduction="sum"
        )
        return (entropy + (1.5 * (1 - iou + regression_loss) * positive_weight).sum()) / (
            positive_weight.sum() + 10
        )
