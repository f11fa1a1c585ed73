"""Finding blocks of small print, which a detector can take for a texture and leave unflagged.

Print has lines of strong gradients, separated by blank rows at a short pitch. Foliage, gravel and
most other busy surfaces have no blank rows.
"""

import cv2
import numpy as np

from ..kernels.planes import sum_vertical_gradients

CELL_SIZE = 16
"""Side of a cell, in pixels. A line that is tilted by 7 degrees crosses two rows within one."""

# All values are empirical, and lengths are in pixels.
_MIN_LINE_GRADIENT = 14  # Mean absolute difference of neighboring pixels along a line, in gray levels.
_MIN_BLANK_RATIO = 10  # Of that gradient to the one in a blank row.
_LINE_REACH = np.ones((9, 1), np.uint8)  # The rows in which a blank row's line is sought.
_WINDOW = (5, 4)  # Cells along and across the lines, over which they are counted.
_MIN_LINE_COUNT = 2.7  # The mean over the window's columns of cells: a pitch of 24 pixels or less.


def mark_dense_text(pixels: np.ndarray) -> np.ndarray:
    """Return which cells of BGR `pixels` lie in horizontal or vertical print, as (H // 16, W // 16)."""
    row_count, column_count = (side // CELL_SIZE for side in pixels.shape[:2])
    if min(row_count, column_count) < max(_WINDOW):
        return np.zeros((row_count, column_count), bool)
    gray = cv2.extractChannel(pixels[: row_count * CELL_SIZE, : column_count * CELL_SIZE], 1)
    return np.asarray(_mark_transposed_lines(cv2.transpose(gray)) | _mark_transposed_lines(gray).T)


def _mark_transposed_lines(transposed: np.ndarray) -> np.ndarray:
    """Return the cells in horizontal lines of the image whose transpose is given."""
    column_count, row_count = (side // CELL_SIZE for side in transposed.shape)
    sums = np.zeros((column_count, transposed.shape[1]), np.uint16)
    sum_vertical_gradients(transposed, sums)
    profile = cv2.transpose(cv2.convertScaleAbs(sums, alpha=1 / CELL_SIZE))
    peaks = cv2.dilate(profile, _LINE_REACH)
    is_blank = profile < peaks // _MIN_BLANK_RATIO
    is_line_end = ~is_blank & np.roll(is_blank, -1, 0) & (peaks > _MIN_LINE_GRADIENT)
    line_counts = is_line_end.reshape(row_count, CELL_SIZE, column_count).sum(1, np.float32)
    is_dense = cv2.blur(line_counts, _WINDOW) * _WINDOW[1] > _MIN_LINE_COUNT
    # The window's center reaches the threshold only well inside a block.
    return cv2.dilate(is_dense.view(np.uint8), np.ones(_WINDOW[::-1], np.uint8)) > 0
