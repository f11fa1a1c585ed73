"""Decoding a detector's output maps into quads and scores, in the pixels of the network's input.

Each decoder takes the maps of a batch of one, the input's (width, height) and the detector's spec.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from ..backends import Tensors
from ..geometry.overlap import apply_nms, compute_iou_matrix
from ..geometry.quads import compute_heights, compute_widths, convert_rboxes_to_quads
from ..kernels.boxes import ANGLE_WRAP, SCRATCH_COLUMNS, fit_boxes
from ..specs import DetectorSpec
from .fragments import join_fragments

_EAST_MIN_SIDE = 2  # Pixels.
_MIN_DOUBTFUL_ASPECT = 1.25  # Width / height; any blob can be read as one character.
_GRID_OVERLAP_THRESHOLD = 0.5  # For suppression and for box voting; the conventional value.
_DB_MIN_SIDE = 3  # Pixels, as in PP-OCR.
# Along and across a line. PP-OCR uses 1.6, which with the recognizer's margin takes in neighboring lines.
_DB_UNCLIP_RATIOS = (1.3, 1.0)
_DB_ELONGATION = 1.5  # Side ratio above which the long side is the reading direction, as in PP-OCR.


class Detections(NamedTuple):
    quads: np.ndarray
    """(N, 4, 2)."""
    scores: np.ndarray
    """(N,), from 0 to 1."""


Decoder = Callable[[Tensors, tuple[int, int], DetectorSpec], Detections]


def decode_east(maps: Tensors, size: tuple[int, int], spec: DetectorSpec) -> Detections:
    """Fit one rotated box to each connected component of `score`.

    `maps` holds `score` (1, 1, H, W), `distances` (1, 4, H, W), and either `axis` (1, 2, H, W), the
    cosine and sine of twice the angle, or `angle` (1, 1, H, W).
    """
    score = np.ascontiguousarray(maps["score"][0, 0])
    label_count, labels = cv2.connectedComponents((score > spec.threshold).view(np.uint8))
    if "axis" in maps:
        axis = np.ascontiguousarray(maps["axis"][0])
    else:
        axis = np.concatenate([np.cos(2 * maps["angle"][0]), np.sin(2 * maps["angle"][0])])
    distances = np.ascontiguousarray(maps["distances"][0])
    boxes = np.zeros((label_count, 6), np.float32)
    scratch = np.zeros((label_count, SCRATCH_COLUMNS))
    fit_boxes(labels, score, distances, axis, size[0] / score.shape[1], spec.cell_offset, scratch, boxes)
    boxes = boxes[(boxes[:, 5] >= spec.min_score) & (boxes[:, 2:4].min(1) >= _EAST_MIN_SIDE)]
    return Detections(*join_fragments(convert_rboxes_to_quads(boxes[:, :5]), boxes[:, 5]))


def decode_east_with_doubtful_words(maps: Tensors, size: tuple[int, int], spec: DetectorSpec) -> Detections:
    """Like `decode_east`, and also keep the boxes below `spec.min_score` that are as long as a word."""
    quads, scores = decode_east(maps, size, replace(spec, min_score=spec.threshold))
    is_kept = (scores >= spec.min_score) | (
        compute_widths(quads) > _MIN_DOUBTFUL_ASPECT * compute_heights(quads)
    )
    return Detections(quads[is_kept], scores[is_kept])


def compute_grid_centers(row_count: int, column_count: int, slot_count: int) -> np.ndarray:
    """Return the anchor of each box in cells, (slots, rows, columns, 2), x then y.

    A cell's slots divide its height, so that two lines of text in one cell each get a box.
    """
    slot, row, column = np.indices((slot_count, row_count, column_count), np.float32)
    return np.stack([column + 0.5, row + (slot + 0.5) / slot_count], axis=-1)


def decode_grid(maps: Tensors, size: tuple[int, int], spec: DetectorSpec) -> Detections:
    """Decode axis-aligned boxes with non-maximum suppression and box voting.

    `maps` holds `score` (1, slots, H, W), and `offsets` in cells and `sizes` in pixels, both
    (1, 2 * slots, H, W).
    """
    slot_count, row_count, column_count = maps["score"][0].shape
    is_text = maps["score"][0] > spec.threshold
    offsets, sizes = (
        maps[name].reshape(slot_count, 2, row_count, column_count).transpose(0, 2, 3, 1)[is_text]
        for name in ("offsets", "sizes")
    )
    anchors = compute_grid_centers(row_count, column_count, slot_count)[is_text]
    centers = (anchors + offsets) * (size[0] / column_count, size[1] / row_count)
    quads = convert_rboxes_to_quads(np.hstack([centers, sizes, np.zeros((len(sizes), 1))]))
    scores = maps["score"][0][is_text]
    kept = apply_nms(quads, scores, _GRID_OVERLAP_THRESHOLD)
    kept = kept[scores[kept] >= spec.min_score]
    votes = (compute_iou_matrix(quads[kept], quads) > _GRID_OVERLAP_THRESHOLD) * scores**2
    return Detections(np.tensordot(votes / votes.sum(1, keepdims=True), quads, 1), scores[kept])


def decode_db(maps: Tensors, size: tuple[int, int], spec: DetectorSpec) -> Detections:
    """Decode PP-OCR's `score` (1, 1, height, width), which marks shrunken text lines.

    Each contour's rectangle is unclipped in proportion to its area over its perimeter.
    """
    score = maps["score"][0, 0]
    mask = cv2.dilate((score > spec.threshold).view(np.uint8), np.ones((2, 2), np.uint8))
    rboxes = []
    scores = []
    for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        (x, y), (width, height), degrees = cv2.minAreaRect(contour)
        mean_score = _compute_contour_mean(score, contour)
        if min(width, height) < _DB_MIN_SIDE or mean_score < spec.min_score:
            continue
        angle = np.radians(degrees)
        is_horizontal = abs(np.sin(angle)) < 0.707  # sin(45°).
        if height > _DB_ELONGATION * width or (width < _DB_ELONGATION * height and not is_horizontal):
            width, height = height, width
            angle += np.pi / 2
        sides = np.add((width, height), np.multiply(_DB_UNCLIP_RATIOS, width * height / (width + height)))
        rboxes.append((x, y, *sides, ANGLE_WRAP - (ANGLE_WRAP - angle) % np.pi))
        scores.append(mean_score)
    return Detections(convert_rboxes_to_quads(np.reshape(rboxes, (-1, 5))), np.array(scores, np.float32))


def _compute_contour_mean(score: np.ndarray, contour: np.ndarray) -> float:
    left, top, width, height = cv2.boundingRect(contour)
    mask = cv2.fillPoly(np.zeros((height, width), np.uint8), [contour - (left, top)], (1,))
    return cv2.mean(score[top : top + height, left : left + width], mask)[0]


DECODERS: dict[str, Decoder] = {"east": decode_east, "grid": decode_grid, "db": decode_db}
