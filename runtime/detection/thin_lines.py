"""Finding small text in a map of text lines, for detectors such as PP-OCR's that have no `small` map."""

import cv2
import numpy as np

# All values are empirical, and lengths are in pixels.
_CELL_SIZE = 4
_MIN_SCORE = 0.02  # Text that is too small to be boxed still raises the map this much.
_THICK_LINE = np.ones((9, 9), np.uint8)  # Fits within the shrunken line of text that needs no higher scale.
_THICK_LINE_REACH = np.ones((15, 15), np.uint8)  # Also covers such a line's ragged outline.
_CELL = np.ones((_CELL_SIZE, _CELL_SIZE), np.uint8)


def mark_thin_lines(score: np.ndarray) -> np.ndarray:
    """Return which cells of a DB `score` map (H, W) hold a thin or faint line, as (H // 4, W // 4)."""
    is_text = (score > _MIN_SCORE).view(np.uint8)
    is_thin = cv2.subtract(is_text, cv2.dilate(cv2.erode(is_text, _THICK_LINE), _THICK_LINE_REACH))
    center = _CELL_SIZE // 2
    return np.asarray(cv2.dilate(is_thin, _CELL)[center::_CELL_SIZE, center::_CELL_SIZE] > 0)
