"""Reading and writing image files as upright 8-bit BGR."""

import warnings
from pathlib import Path
from typing import IO, TYPE_CHECKING

import cv2
import numpy as np

from ..errors import E2vtsError
from .memory import MAX_PIXELS, compute_pixel_limit, describe_pixel_limit
from .transforms import flatten_alpha, iter_row_slices, rescale_to_uint8
from .viewport import OrientedView
from .views import ArrayImage, ImageView

if TYPE_CHECKING:
    from PIL.Image import Image

_ENCODER_SUFFIXES = {".jfif": ".jpg", ".pbm": ".ppm", ".pgm": ".ppm"}
_EXIF_ORIENTATION_TAG = 0x0112
# The clockwise quarter turns, and whether a mirroring precedes them, for each value of that tag.
_EXIF_ORIENTATIONS = {
    2: (0, True), 3: (2, False), 4: (2, True), 5: (3, True), 6: (1, False), 7: (1, True), 8: (3, False),
}  # fmt: skip
_MIN_DIRECT_JPEG_PIXELS = 16_000_000  # From here, Pillow's copy of the pixels would exceed 60 MB.


def read_image(file: Path | IO[bytes]) -> np.ndarray:
    """Decode `file` to upright uint8 BGR (height, width, 3). Raises as `read_image_view` does."""
    view = read_image_view(file)
    return view.crop_and_resize(view.bounds, view.width, view.height)


def read_image_view(file: Path | IO[bytes], memory_mb: int | None = None) -> ImageView:
    """Decode `file`, and apply its EXIF orientation without copying the pixels.

    Raises:
        E2vtsError: The file is unreadable, is not an image, or is too large for a board with `memory_mb`.
    """
    import PIL.Image  # Deferred, since video input does not need Pillow.

    name = file if isinstance(file, Path) else "standard input"
    try:
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(file) as image:
            is_direct = _is_large_jpeg(image) and isinstance(file, Path) and str(file).isprintable()
            pixel_limit = compute_pixel_limit(_estimate_bytes_per_pixel(image, is_direct), memory_mb)
            if image.width * image.height > pixel_limit:
                raise E2vtsError(f"{name}: {describe_pixel_limit(*image.size, pixel_limit)}")
            pixels = _decode_large_jpeg(image, str(file)) if is_direct else _decode_pixels(image)
            # Read after decoding, since Pillow applies and removes the tag of a TIFF.
            orientation = _EXIF_ORIENTATIONS.get(image.getexif().get(_EXIF_ORIENTATION_TAG, 1))
        del image  # Leaving the `with` block does not release Pillow's pixels.
    except PIL.Image.DecompressionBombError:
        raise E2vtsError(f"{name}: larger than the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except PIL.Image.UnidentifiedImageError:
        raise E2vtsError(f"{name}: not an image") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise E2vtsError(f"{name}: {getattr(error, 'strerror', None) or error}") from None
    view = ArrayImage(pixels)
    return OrientedView(view, *orientation) if orientation else view


def write_image(path: Path, image: np.ndarray) -> None:
    """Encode a BGR `image` in the format that the suffix of `path` names."""
    suffix = path.suffix.lower()
    path.write_bytes(cv2.imencode(_ENCODER_SUFFIXES.get(suffix, suffix), image)[1].tobytes())


def _is_large_jpeg(image: "Image") -> bool:
    is_jpeg = image.format in ("JPEG", "MPO") and image.mode in ("RGB", "L")
    return is_jpeg and image.width * image.height >= _MIN_DIRECT_JPEG_PIXELS


def _estimate_bytes_per_pixel(image: "Image", is_direct: bool) -> float:
    """Return the peak memory of decoding and processing, per pixel."""
    if image.format == "WEBP":
        return 16  # libwebp's two canvases, the frame that it returns, and Pillow's image.
    if image.mode.startswith(("I", "F")):
        return 12  # Pillow's image, its bytes, and the median-filtered copy.
    # The BGR result takes 3 bytes, beside either its half-size copy or Pillow's 4 bytes.
    size = 4.0 if is_direct else 7.0
    if image.info.get("progressive"):  # libjpeg keeps a 16-bit coefficient for every sample.
        samples = [columns * rows for _, columns, rows, _ in getattr(image, "layer", [(0, 1, 1, 0)])]
        size += 2 * sum(samples) / max(1, *samples)
    return size


def _decode_large_jpeg(image: "Image", path: str) -> np.ndarray:
    """Decode straight into the result with OpenCV, which unlike Pillow needs no second copy."""
    # OpenCV would fill a truncated file with gray, so Pillow first checks it at an eighth of its size.
    image.draft("L", (1, 1))
    image.load()
    # With a `dst` argument, even None, OpenCV allocates the NumPy array directly.
    pixels = cv2.imread(path, None, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise ValueError("the JPEG is intact but could not be decoded, probably for lack of memory")
    return pixels


def _decode_pixels(image: "Image") -> np.ndarray:
    """Convert to BGR in strips, so that no other full-size copy exists beside Pillow's."""
    image.load()
    if image.mode.startswith(("I", "F")):
        return rescale_to_uint8(np.asarray(image))
    mode = "RGBA" if image.has_transparency_data else "RGB"

    def read_rows(rows: slice) -> np.ndarray:
        strip = image.crop((0, rows.start, image.width, rows.stop))
        code = cv2.COLOR_RGBA2BGRA if mode == "RGBA" else cv2.COLOR_RGB2BGR
        return cv2.cvtColor(np.asarray(strip if strip.mode == mode else strip.convert(mode)), code)

    if mode == "RGBA":
        return flatten_alpha(read_rows, image.width, image.height)
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for rows in iter_row_slices(image.width, image.height):
        pixels[rows] = read_rows(rows)
    return pixels
