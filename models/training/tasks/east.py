"""EAST's targets and loss."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from e2vts.runtime.detection.detector import SMALL_TEXT_HEIGHT
from e2vts.runtime.geometry.quads import convert_quads_to_rboxes, convert_rboxes_to_quads
from e2vts.runtime.kernels.boxes import ANGLE_WRAP, END_MARGIN

from ...data.examples import Scene
from ...networks.east import STRIDE
from .base import Batch, Logits
from .detection import DetectionTask

# Channels of the target map.
_CORE, _WEIGHT, _SMALL, _SMALL_WEIGHT, _ANY_TEXT, _AXIS_WEIGHT = range(6)
_DISTANCES = slice(6, 10)
_AXIS = slice(10, 12)

_MIN_TEXT_HEIGHT = 6.0
"""In pixels; the score and geometry losses ignore smaller words."""

_LARGE_TEXT_HEIGHT = 17.0
"""In pixels; the `small` output is unsupervised from `SMALL_TEXT_HEIGHT` up to this."""


class EastTask(DetectionTask):
    def build_targets(self, scene: Scene) -> np.ndarray:
        """Return the target maps (12, H / STRIDE, W / STRIDE) of `scene`."""
        height, width = scene.load_image().shape[:2]
        target = np.zeros((12, height // STRIDE, width // STRIDE), np.float32)
        target[[_WEIGHT, _SMALL_WEIGHT]] = 1
        rboxes = convert_quads_to_rboxes(scene.quads)
        rboxes[:, 4] = ANGLE_WRAP - (ANGLE_WRAP - rboxes[:, 4]) % math.pi
        quads = convert_rboxes_to_quads(rboxes)
        is_scored = scene.is_scored
        lows = np.maximum(quads.min(1) // STRIDE - 1, 0).astype(int).tolist()
        highs = np.minimum(quads.max(1) // STRIDE + 2, target.shape[:0:-1]).astype(int).tolist()
        # Small words are drawn last, over the large ones.
        for index in np.lexsort((-rboxes[:, 3], is_scored)):
            (left, top) = lows[index]
            (right, bottom) = highs[index]
            if left < right and top < bottom and rboxes[index, 2:4].min() > 1:
                x, y, *shape = _clip_rbox(rboxes[index].tolist(), width, height)
                window = target[:, top:bottom, left:right]
                _draw_word_targets(
                    window, x - left * STRIDE, y - top * STRIDE, *shape, is_scored=is_scored[index]
                )
        return target

    def compute_label_loss(self, logits: Logits, batch: Batch) -> Tensor:

        target = batch[1].float()
        is_labeled = batch[2][:, 0, None, None]
        any_text = functional.max_pool2d(target[:, _ANY_TEXT], 2)
        # Hard negative mining: false positives are a small fraction of the cells.
        false_positives = logits["score"][:, 0].detach().sigmoid() * (1 - target[:, _ANY_TEXT])
        return (
            _compute_map_loss(
                logits["score"][:, 0],
                target[:, _CORE],
                target[:, _WEIGHT] * (1 + 3 * false_positives) * is_labeled,
            )
            + 0.25
            * _compute_map_loss(
                logits["small"][:, 0], target[:, _SMALL], target[:, _SMALL_WEIGHT] * is_labeled
            )
            + 0.1 * _compute_map_loss(logits["probe"][:, 0], any_text, is_labeled.expand_as(any_text))
            + _compute_geometry_loss(logits, target, is_labeled)
        )


def _clip_rbox(rbox: list[float], width: int, height: int) -> list[float]:
    """Shorten `rbox` (x, y, length, thickness, angle) along its axis to the image's bounds."""
    x, y, length, thickness, angle = rbox
    start, end = -length / 2, length / 2
    for center, direction, size in ((x, math.cos(angle), width), (y, math.sin(angle), height)):
        if abs(direction) > 0.5:
            first, second = sorted((-center / direction, (size - center) / direction))
            start, end = max(start, first), min(end, second)
    if end - start < 2:
        return rbox
    middle = (start + end) / 2
    return [x + middle * math.cos(angle), y + middle * math.sin(angle), end - start, thickness, angle]


def _draw_word_targets(
    window: np.ndarray, x: float, y: float, width: float, height: float, angle: float, *, is_scored: bool
) -> None:
    """Write one word's targets into `window`; `x` and `y` are pixels from the window's origin."""
    offset_x = (np.arange(window.shape[2], dtype=np.float32) + 0.5) * STRIDE - x
    offset_y = (np.arange(window.shape[1], dtype=np.float32)[:, None] + 0.5) * STRIDE - y
    u, v = (
        offset_x * math.cos(angle) + offset_y * math.sin(angle),
        offset_y * math.cos(angle) - offset_x * math.sin(angle),
    )
    axial_distance = np.abs(u)
    normal_distance = np.abs(v)
    box = (axial_distance <= width / 2 + 1) & (normal_distance <= max(height / 2 + 1, 3))
    window[_ANY_TEXT, box] = 1
    if height < SMALL_TEXT_HEIGHT:
        window[_SMALL, box] = 1
        window[_SMALL_WEIGHT, box] = 3 if is_scored else 0.7
    elif height < _LARGE_TEXT_HEIGHT or not is_scored:
        window[_SMALL_WEIGHT, box] = 0
    if not is_scored or height < _MIN_TEXT_HEIGHT:
        window[_WEIGHT][box & (window[_CORE] == 0)] = 0
        return
    core_half_length = max(width / 2 - END_MARGIN * min(width, height), STRIDE / 2)
    core = (axial_distance <= core_half_length) & (normal_distance <= max(0.22 * height, STRIDE / 2))
    # Weight each word, and the gaps around it, nearly independently of its size.
    weight = float(np.clip((40 / max(int(core.sum()), 1)) ** 0.6, 0.12, 4))
    margin = (
        (axial_distance <= width / 2 + 0.4 * height)
        & (normal_distance <= 0.5 * height + 2)
        & (window[_CORE] == 0)
    )
    window[_WEIGHT][margin & (window[_WEIGHT] > 0)] = weight
    window[_WEIGHT][margin & (axial_distance > core_half_length + 0.15 * height) & (window[_WEIGHT] > 0)] = (
        1.5 * weight
    )
    window[_CORE, core] = 1
    window[_WEIGHT, core] = weight
    window[_AXIS_WEIGHT, core] = min(2, width / height / 2)
    u, v = u[core], v[core]
    window[_DISTANCES, core] = np.maximum([height / 2 + v, width / 2 - u, height / 2 - v, width / 2 + u], 0.5)
    window[_AXIS, core] = [[math.cos(2 * angle)], [math.sin(2 * angle)]]


def _compute_map_loss(logits: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    """Return the weighted Dice loss plus cross-entropy of a probability map."""
    probability = logits.sigmoid()
    mass = (truth * weight).sum()
    dice_loss = 1 - (2 * (probability * truth * weight).sum() + 1) / ((probability * weight).sum() + mass + 1)
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, weight, reduction="sum")
    return dice_loss + 0.7 * entropy / (mass + 0.01 * truth.numel())


def _compute_geometry_loss(logits: dict[str, Tensor], truth: Tensor, is_labeled: Tensor) -> Tensor:
    """Return the IoU, edge-distance and angle losses, averaged over the cells in words' cores."""
    axis = logits["axis"]
    predicted = logits["distances"].clamp(max=7).exp()
    expected = truth[:, _DISTANCES].clamp(min=0.5)  # Cells outside every core hold 0, and have no weight.

    def compute_area(sides: Tensor) -> Tensor:
        return (sides[:, 0] + sides[:, 2]) * (sides[:, 1] + sides[:, 3])

    intersection = compute_area(torch.minimum(predicted, expected))
    iou_loss = -torch.log(
        (intersection + 1) / (compute_area(predicted) + compute_area(expected) - intersection + 1)
    )
    # Decoding takes each side from the cells nearest to it, so those must be exact.
    height = (expected[:, 0] + expected[:, 2])[:, None]
    edge_loss = ((predicted - expected).abs() / height).clamp(max=2) * torch.exp(-expected / height)
    angle_loss = (axis - truth[:, _AXIS]).abs().sum(1) * truth[:, _AXIS_WEIGHT]
    weight = truth[:, _WEIGHT] * truth[:, _CORE] * is_labeled
    return ((0.6 * iou_loss + 0.8 * edge_loss.sum(1) + 0.5 * angle_loss) * weight).sum() / (weight.sum() + 1)
