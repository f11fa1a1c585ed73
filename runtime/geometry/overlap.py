"""Intersection, IoU and non-maximum suppression of convex quads."""

import numpy as np

from ..kernels.overlap import MAX_VERTEX_COUNT, fill_intersection_areas
from .quads import compute_areas


def compute_intersection_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the intersection areas (N, M) of the quads `first` (N, 4, 2) and `second` (M, 4, 2)."""
    areas = np.zeros((len(first), len(second)), np.float32)
    first = np.ascontiguousarray(first, np.float32)
    second = np.ascontiguousarray(second, np.float32)
    fill_intersection_areas(first, second, np.empty((2 * MAX_VERTEX_COUNT, 2)), areas)
    return areas


def compute_iou_matrix(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the intersection over union (N, M) of the quads `first` (N, 4, 2) and `second` (M, 4, 2)."""
    intersections = compute_intersection_areas(first, second)
    unions = compute_areas(first)[:, None] + compute_areas(second)[None] - intersections
    return intersections / np.maximum(unions, 1e-6)


def apply_nms(quads: np.ndarray, priorities: np.ndarray, overlap_threshold: float) -> np.ndarray:
    """Apply greedy non-maximum suppression and return the kept indices in ascending order.

    A quad in `quads` (N, 4, 2) is suppressed if its intersection with a kept quad of higher priority
    exceeds `overlap_threshold` times the smaller area.
    """
    areas = compute_areas(quads)
    limits = overlap_threshold * np.minimum(areas[:, None], areas[None])
    overlaps = compute_intersection_areas(quads, quads) > limits
    is_kept = np.zeros(len(quads), bool)
    for index in np.argsort(-priorities, kind="stable"):
        is_kept[index] = not (overlaps[index] & is_kept).any()
    return np.flatnonzero(is_kept)
