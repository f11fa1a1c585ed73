"""Rectifying and normalizing crops for the recognizer, in training and in inference."""

import cv2
import numpy as np

from ..geometry.quads import compute_heights, compute_widths, make_axis_aligned_quad
from ..imaging.transforms import resize_image
from ..specs import RecognizerSpec

WIDTH_STEP = 16
"""Input widths are multiples of this many pixels, so that few distinct shapes occur."""
MAX_ASPECT = 128
"""Width / height above which a crop is compressed horizontally, to bound the cost of one crop."""
MAX_CROP_HEIGHT = 96
"""Pixels: three times the recognizer's input height, above which resolution adds nothing."""
_TRIM_FRACTION = 0.1  # Of a crop's height, at the top and at the bottom; empirical.
STD_OFFSET = 2  # Gray levels added to the standard deviation, so that noise in a flat crop stays small.


def rectify_crop(image: np.ndarray, quad: np.ndarray) -> np.ndarray:
    """Warp the content of `quad` (4, 2) to a rectangle that is at most `MAX_CROP_HEIGHT` pixels high."""
    width = max(float(compute_widths(quad)), 1.0)
    height = max(float(compute_heights(quad)), 1.0)
    scale = min(1.0, MAX_CROP_HEIGHT / height)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    # Integer coordinates are pixel centers in OpenCV, and pixel edges in quads.
    matrix = cv2.getPerspectiveTransform(
        make_axis_aligned_quad(0, 0, *size) - 0.5, np.asarray(quad, np.float32) - 0.5
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def trim_and_invert_crop(crop: np.ndarray) -> np.ndarray:
    """Return a test-time augmentation of `crop`, on which a recognizer makes different errors."""
    row_count = round(_TRIM_FRACTION * len(crop))
    return 255 - crop[row_count : len(crop) - row_count]


def compute_input_width(aspect: float, spec: RecognizerSpec) -> int:
    """Return the input width in pixels, before padding, for a crop whose width / height is `aspect`."""
    if spec.width:
        return spec.width
    width = spec.height * spec.width_scale * min(aspect, MAX_ASPECT) + spec.extra_width
    return max(2, round(width / WIDTH_STEP)) * WIDTH_STEP


def preprocess_crop(crop: np.ndarray, spec: RecognizerSpec, width: int | None = None) -> np.ndarray:
    """Convert a uint8 BGR `crop` to the float32 input (channels, spec.height, W) of the recognizer.

    `width` defaults to `compute_input_width`, and W is the larger of it and `spec.pad_to`.
    """
    width = width or compute_input_width(crop.shape[1] / crop.shape[0], spec)
    if spec.colour == "grey":
        crop = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)
    if spec.interpolation == "cubic" and crop.shape[0] < 2 * spec.height:
        crop = cv2.resize(crop, (width, spec.height), interpolation=cv2.INTER_CUBIC)
    else:
        crop = resize_image(crop, width, spec.height)
    pixels = np.ascontiguousarray(np.atleast_3d(crop).transpose(2, 0, 1), np.float32)
    if spec.normalisation == "standardise":
        mean, std = cv2.meanStdDev(crop)
        pixels -= mean.astype(np.float32)[..., None]
        pixels *= np.float32(1 / (np.sqrt(np.square(std).mean()) + STD_OFFSET))
    else:
        pixels = pixels / np.float32(127.5) - 1
    if width < spec.pad_to:
        pixels = np.pad(pixels, ((0, 0), (0, 0), (0, spec.pad_to - width)))
    return pixels
