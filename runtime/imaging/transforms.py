"""Pixel format conversion and resizing."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from ..errors import E2vtsError
from ..kernels.planes import resize_bilinear

_KERNEL_PIXELS = (16_000, 2_100_000)  # Output sizes that repay a kernel call, and need no large copy.
_STRIP_PIXELS = 1 << 18  # A strip's copies then take a few megabytes.
_PEAK_HEADROOM = 2  # How far above the median-filtered maximum a pixel still sets the scale.


def convert_to_bgr(image: np.ndarray) -> np.ndarray:
    """Convert a grayscale, BGR or BGRA array of uint8 or uint16 to uint8 BGR (height, width, 3).

    Raises:
        E2vtsError: `image` has another type or shape, or is empty.
    """
    if not isinstance(image, np.ndarray) or image.dtype not in (np.uint8, np.uint16):
        actual_type = getattr(image, "dtype", type(image).__name__)
        raise E2vtsError(f"an image must be a uint8 or uint16 array, not {actual_type}")
    channel_count = image.shape[2] if image.ndim == 3 else 1
    if image.ndim not in (2, 3) or channel_count not in (1, 3, 4) or not image.size:
        raise E2vtsError(f"an image must be (height, width[, 3 or 4]), not {image.shape}")
    if image.dtype == np.uint16 and channel_count == 4:  # The channels can have different depths.
        image = np.dstack([rescale_to_uint8(image[..., :3]), rescale_to_uint8(image[..., 3])])
    elif image.dtype == np.uint16:
        image = rescale_to_uint8(image)
    if channel_count == 1:
        return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    return flatten_alpha(image.__getitem__, image.shape[1], image.shape[0]) if channel_count == 4 else image


def resize_image(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing. The result is identical on x86 and ARM, and costs less than INTER_AREA.

    Returns `image` itself if it already has that size.
    """
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = _resize_bilinear(image, (image.shape[1] + 1) // 2, (image.shape[0] + 1) // 2)
    return image if image.shape[:2] == (height, width) else _resize_bilinear(image, width, height)


def _resize_bilinear(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """On ARM, OpenCV's exact interpolation is vectorized only for a factor of 2."""
    is_halving = image.shape[:2] == (2 * height, 2 * width)
    if is_halving or not _KERNEL_PIXELS[0] <= width * height <= _KERNEL_PIXELS[1] or image.dtype != np.uint8:
        return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)
    rows = np.ascontiguousarray(image).reshape(len(image), -1)
    channel_count = rows.shape[1] // image.shape[1]
    output = np.empty((height, width * channel_count), np.uint8)
    taps = np.empty((output.shape[1], 2), np.int32)
    resize_bilinear(rows, channel_count, taps, np.zeros(rows.shape[1] + channel_count, np.uint16), output)
    return output.reshape(height, width, *image.shape[2:])


def downscale_image(image: np.ndarray, scale: float) -> np.ndarray:
    """Resize by `min(1, scale)`, keeping at least one pixel on each side."""
    return resize_image(image, *(max(1, round(side * min(1, scale))) for side in image.shape[1::-1]))


def rescale_to_uint8(image: np.ndarray) -> np.ndarray:
    """Map the brightest content of `image` to 255, since cameras store 10 or 12 bits in 16-bit files."""
    if image.dtype != np.uint16:
        image = np.nan_to_num(image.astype(np.float32), copy=False, posinf=0, neginf=0)
    # The median removes hot pixels. It removes thin strokes too, which the headroom keeps distinct.
    peak = float(image.max())
    peak = min(peak, _PEAK_HEADROOM * float(cv2.medianBlur(image, 3).max()) or peak)
    return cv2.convertScaleAbs(image, alpha=255 / (peak or 1))


def iter_row_slices(width: int, height: int) -> Iterator[slice]:
    """Yield the rows of an image in strips of about `_STRIP_PIXELS` pixels."""
    row_count = max(1, _STRIP_PIXELS // width)
    return (slice(top, min(top + row_count, height)) for top in range(0, height, row_count))


def flatten_alpha(read_rows: Callable[[slice], np.ndarray], width: int, height: int) -> np.ndarray:
    """Composite onto black if the opaque pixels are bright, and otherwise onto white.

    `read_rows` returns the given rows of a uint8 BGRA image. A channel that is 0 everywhere is padding,
    as in BGRX, and is ignored.
    """
    pixels = np.empty((height, width, 3), np.uint8)
    translucent_rows = []
    visible_count = 0
    brightness_sum = 0.0
    for rows in iter_row_slices(width, height):
        bgra = read_rows(rows)
        pixels[rows] = cv2.cvtColor(bgra, cv2.COLOR_BGRA2BGR)
        alpha = cv2.extractChannel(bgra, 3)
        count = cv2.countNonZero(alpha)
        visible_count += count
        brightness_sum += count * float(np.mean(cv2.mean(pixels[rows], alpha)[:3]))
        if alpha.min() < 255:
            translucent_rows.append(rows)
    background = 0 if brightness_sum > 127 * visible_count else 255
    for rows in translucent_rows if visible_count else ():
        weight = read_rows(rows)[..., 3].astype(np.float32) / 255
        pixels[rows] = cv2.blendLinear(
            pixels[rows], np.full_like(pixels[rows], background), weight, 1 - weight
        )
    return pixels
