"""Stage II: reject a frame without edges, and crop other frames to the region that has edges."""

import numpy as np

from ..geometry.regions import Region, intersect_regions
from ..imaging.views import ImageView
from ..kernels.edges import CLOSING_SIZE, detect_canny_edges, project_closed_edges
from ..options import Options
from . import WORKING_SIDE

_MARGIN = 24  # Context around the edges, in pixels at `WORKING_SIDE`; empirical.
_FULL_BRIGHTNESS = 160  # Peak luma below which the Canny thresholds are scaled down; empirical.
_MIN_THRESHOLD_SCALE = 0.25  # Keeps the thresholds above sensor noise; empirical.


def detect_edges(plane: np.ndarray, high_threshold: int) -> np.ndarray:
    """Run Canny on a uint8 `plane`, with a low threshold of half `high_threshold`.

    Returns labels (height + 2, width + 2), which equal `kernels.edges.EDGE` on edges.
    """
    height, width = plane.shape
    labels = np.zeros((height + 2, width + 2), np.uint8)
    rows = np.zeros((8, width + 2), np.int16)
    stack = np.empty(labels.size + width + 2, np.int32)
    detect_canny_edges(plane, high_threshold // 2, high_threshold, rows, stack, labels)
    return labels


def compute_edge_projections(
    luma: np.ndarray, chroma: list[np.ndarray], high_threshold: int
) -> tuple[np.ndarray, np.ndarray]:
    """Count the edge pixels of all planes, after morphological closing, in each column and each row.

    The two `chroma` planes are half the size of `luma`, rounded up.
    """
    height, width = luma.shape
    column_counts = np.zeros(width, np.int32)
    row_counts = np.zeros(height, np.int32)
    rows = np.zeros((2 * CLOSING_SIZE + 2, width + 4), np.uint8)
    blue, red = (detect_edges(plane, high_threshold) for plane in chroma)
    project_closed_edges(detect_edges(luma, high_threshold), blue, red, rows, column_counts, row_counts)
    return column_counts, row_counts


def find_edge_region(view: ImageView, options: Options) -> Region | None:
    """Return the region of `view` that can hold text, or None if a projection has too few peaks."""
    factor = view.compute_downscale_factor(WORKING_SIDE)
    luma = view.get_luma(factor)
    # Text in a dim frame has weaker gradients.
    threshold_scale = min(1.0, max(_MIN_THRESHOLD_SCALE, float(luma[::4, ::4].max()) / _FULL_BRIGHTNESS))
    high_threshold = max(2, round(options.edge_contrast * threshold_scale))
    column_counts, row_counts = compute_edge_projections(luma, view.get_chroma(factor), high_threshold)
    columns = _find_peak_interval(column_counts, options)
    rows = _find_peak_interval(row_counts, options)
    if columns is None or rows is None:
        return None
    left, top = factor * (columns[0] - _MARGIN), factor * (rows[0] - _MARGIN)
    right, bottom = factor * (columns[1] + _MARGIN), factor * (rows[1] + _MARGIN)
    return intersect_regions(Region(left, top, right, bottom), view.bounds)


def _find_peak_interval(counts: np.ndarray, options: Options) -> tuple[int, int] | None:
    """Return the interval from the base of the first peak to that of the last; None for too few peaks."""
    thresholded = np.where(counts >= options.peak_height, counts, 0)
    slopes = np.diff(thresholded, prepend=0, append=0)
    is_rising = slopes[slopes != 0] > 0
    if np.count_nonzero(is_rising[:-1] & ~is_rising[1:]) < options.min_peaks:
        return None
    indices = np.flatnonzero(thresholded)
    return (int(indices[0]), int(indices[-1]) + 1) if len(indices) else (0, len(counts))
