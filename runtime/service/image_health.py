"""Classifying a camera's image as black, blurred or frozen."""

import collections
import zlib
from typing import Literal

import cv2
import numpy as np

from ..imaging.views import ImageView

ImageState = Literal["ok", "black", "blurred", "frozen"]

_ANALYSIS_SIDE = 640  # Pixels on the long side; the scale of the detector's first pass.
_OUTLIER_FRACTION = 0.001  # Of the pixels; hot pixels and specks are ignored.
_MAX_BLACK_LEVEL = 32  # Luma. Video black is 16, and this leaves room for sensor noise.
_EDGE_SPAN = 8  # Pixels over which an edge's full contrast is measured.
_MIN_EDGE_CONTRAST = 10  # Luma levels. An image without such an edge is a covered or fogged lens.
_MIN_SHARPNESS = 0.25
"""The ratio of the steepest step between neighbours to the contrast over `_EDGE_SPAN` pixels.

It is 1 for an ideal edge, and 0.25 after a Gaussian blur with a sigma of 1.6 pixels.
"""
_BLUR_WINDOW = 3  # Consecutive blurred samples. A moving camera has some blurred frames in normal use.
FROZEN_SECONDS = 10.0  # Longer than a camera's keyframe interval, at which sensor noise changes the pixels.


class ImageHealthMonitor:
    """Classifies samples of one video source, which must be given in order of time."""

    def __init__(self) -> None:
        self._checksum: int | None = None
        self._change_time = 0.0
        self._sharpness_history: collections.deque[float] = collections.deque(maxlen=_BLUR_WINDOW)

    def classify_image(self, image: ImageView, time: float) -> ImageState:
        """Return the state of the source at `image`, whose timestamp is `time` seconds."""
        luma = image.get_luma(image.compute_downscale_factor(_ANALYSIS_SIDE))
        checksum = zlib.crc32(luma.tobytes())
        if checksum != self._checksum:
            self._checksum = checksum
            self._change_time = time
        if _compute_robust_max(luma) <= _MAX_BLACK_LEVEL:
            return "black"
        if time - self._change_time >= FROZEN_SECONDS:
            return "frozen"
        self._sharpness_history.append(measure_edge_sharpness(luma))
        return "blurred" if max(self._sharpness_history) < _MIN_SHARPNESS else "ok"


def measure_edge_sharpness(luma: np.ndarray) -> float:
    """Return the sharpness, as `_MIN_SHARPNESS` defines it, along the more blurred axis that has edges.

    The result is 0 if the uint8 image `luma` has no edges.
    """
    ratios = []
    for rows in (luma, cv2.transpose(luma)):
        if len(rows) > _EDGE_SPAN:
            contrast = _compute_robust_max(cv2.absdiff(rows[_EDGE_SPAN:], rows[:-_EDGE_SPAN]))
            if contrast >= _MIN_EDGE_CONTRAST:
                ratios.append(_compute_robust_max(cv2.absdiff(rows[1:], rows[:-1])) / contrast)
    return min(ratios, default=0.0)


def _compute_robust_max(values: np.ndarray) -> int:
    """Return the maximum of the uint8 image `values`, ignoring its top `_OUTLIER_FRACTION`."""
    histogram = cv2.calcHist([values], [0], None, [256], [0, 256]).ravel()
    return int(np.searchsorted(np.cumsum(histogram), (1 - _OUTLIER_FRACTION) * values.size))
