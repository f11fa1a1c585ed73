"""Stage I: select the sharpest frame of a window."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..imaging.views import ImageView
from ..kernels.planes import compute_laplacian_variance
from . import WORKING_SIDE

SPECTRUM_SIDE = 128
"""Samples on each side of the FFT's input, which bounds its cost."""


def sample_center(plane: np.ndarray) -> np.ndarray:
    """Return every second pixel of the center of `plane`, up to `SPECTRUM_SIDE` on each side."""
    top, left = (max(0, side // 2 - SPECTRUM_SIDE) for side in plane.shape)
    return plane[top : top + 2 * SPECTRUM_SIDE : 2, left : left + 2 * SPECTRUM_SIDE : 2]


def compute_mean_fft_magnitude(plane: np.ndarray) -> float:
    """Return the mean magnitude of the 2-D spectrum of `sample_center(plane)`."""
    spectrum = cv2.dft(sample_center(plane).astype(np.float32), flags=cv2.DFT_COMPLEX_OUTPUT)
    return float(np.abs(spectrum.view(np.complex64)).mean())


def measure_sharpness(view: ImageView) -> tuple[float, float]:
    """Return the mean FFT magnitude and the Laplacian variance of the luma at `WORKING_SIDE`."""
    plane = view.get_luma(view.compute_downscale_factor(WORKING_SIDE))
    return compute_mean_fft_magnitude(plane), compute_laplacian_variance(plane)


def select_sharpest_frame(views: Sequence[ImageView], fft_weight: float) -> int:
    """Return the index of the view with the highest weighted rank, or of the last such view.

    The FFT rank has the weight `fft_weight`, from 0 to 1, and the Laplacian rank has the remainder.
    """
    if len(views) == 1:
        return 0
    ranks = np.argsort([measure_sharpness(view) for view in views], 0, kind="stable").argsort(0)
    return len(views) - 1 - int(np.argmax((ranks @ (fft_weight, 1 - fft_weight))[::-1]))
