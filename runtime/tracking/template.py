"""A word's pixels, with which it is found in later frames and checked for changes."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ..imaging.views import ImageView
from ..kernels.templates import BLOCK_SIDE, align_template, measure_residuals, sample_patch

_TEXT_HEIGHT = 14  # Pixels, to within a power of two; the least at which a decimal point stays distinct.
_MAX_TEXT_WIDTH = 512  # Pixels; keeps the kernels' sums within 32 bits.
_HORIZONTAL_MARGIN = 0.45  # Text heights; reaches a character that is added at either end.
_VERTICAL_MARGIN = 0.12  # Text heights.
_SEARCH_RADIUS = (10, 8)  # Template pixels, along and across the text.
_MIN_PLANE_SIDE = 8  # Pixels.
_SATURATION_HEIGHT = 32  # Pixels; the recognizer's input height, beyond which size adds no detail.
_CORNER_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], np.float32)
_QUAD_TO_AXES = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1], [1, 1, 1, 1]], np.float32).T / 4


class Match(NamedTuple):
    """Where a template fits best, and how well."""

    quad: np.ndarray
    correlation: float
    """Normalized cross-correlation, from -1 to 1."""
    patch: np.ndarray
    """The aligned pixels, shaped like the template's."""


class Template:
    """The luma of `quad` in `view`, rectified and with a margin."""

    def __init__(self, view: ImageView, quad: np.ndarray) -> None:
        width, height = measure_quad(quad)
        max_factor = max(1, min(view.width, view.height) // _MIN_PLANE_SIDE)
        self._factor = min(max_factor, 2 ** max(0, round(math.log2(max(height, 1) / _TEXT_HEIGHT))))
        width = min(max(width / self._factor, BLOCK_SIDE), _MAX_TEXT_WIDTH)
        height = min(max(height / self._factor, BLOCK_SIDE), 2 * _TEXT_HEIGHT)
        self._scales = np.array([width / 2, height / 2, 1], np.float32) * self._factor
        shape = round(height * (1 + 2 * _VERTICAL_MARGIN)), round(width + 2 * _HORIZONTAL_MARGIN * height)
        self.pixels = np.empty(shape, np.uint8)
        sample_patch(view.get_luma(self._factor), self._convert_quad_to_warp(quad), self.pixels)

    def match(self, view: ImageView, quad: np.ndarray) -> Match:
        """Align the template in `view`, starting from `quad` and searching about half a text height."""
        warp = self._convert_quad_to_warp(quad)
        height, width = self.pixels.shape
        window = np.empty((height + 2 * _SEARCH_RADIUS[1], width + 2 * _SEARCH_RADIUS[0]), np.uint8)
        patch = np.empty_like(self.pixels)
        plane = view.get_luma(self._factor)
        correlation = align_template(plane, self.pixels, warp, window, patch, np.empty((4, 3), np.float32))
        warp[:, 2] += 0.5
        axes = warp * self._scales
        return Match(_CORNER_SIGNS @ axes[:, :2].T + axes[:, 2], correlation, patch)

    def measure_change(self, patch: np.ndarray) -> tuple[float, float]:
        """Return the highest and the typical local residual of an aligned `patch`, in variances.

        Noise and blur raise both. A changed character raises only the first.
        """
        stride = BLOCK_SIDE // 2
        residuals = np.empty([(side - BLOCK_SIDE) // stride + 1 for side in patch.shape], np.float32)
        measure_residuals(patch, self.pixels, residuals)
        peaks = sorted(residuals.max(0).tolist())
        return peaks[-1], peaks[len(peaks) // 3]

    def _convert_quad_to_warp(self, quad: np.ndarray) -> np.ndarray:
        warp = np.ascontiguousarray(quad.T @ _QUAD_TO_AXES / self._scales, np.float32)
        warp[:, 2] -= 0.5
        return warp


def measure_quad(quad: np.ndarray) -> tuple[float, float]:
    """Return the width and height of one quad, several times faster than the array functions do."""
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = quad.tolist()
    width = math.hypot(x1 + x2 - x0 - x3, y1 + y2 - y0 - y3) / 2
    return width, math.hypot(x2 + x3 - x0 - x1, y2 + y3 - y0 - y1) / 2


def measure_quality(patch: np.ndarray, text_height: float) -> float:
    """Return a measure of legibility that grows with sharpness and `text_height`, and ignores contrast.

    Sharpness is that of the more blurred axis, in gradient per text height.
    """
    std = float(cv2.meanStdDev(patch)[1][0, 0]) + 2
    gradient = min(cv2.norm(patch[:, 2:], patch[:, :-2]), cv2.norm(patch[2:], patch[:-2]))
    sharpness = gradient / math.sqrt(patch.size) / std * len(patch)
    return math.sqrt(sharpness * min(text_height, _SATURATION_HEIGHT))
