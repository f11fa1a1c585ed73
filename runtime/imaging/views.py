"""Access to parts of an upright image at any size, without converting all of it."""

import cv2
import numpy as np

from ..geometry.regions import Region
from .transforms import convert_to_bgr, resize_image

_MIN_DOWNSCALED_SIDE = 8  # Pixels; leaves an interior for the filters' 3x3 and 5x5 operators.


class ImageView:
    """An upright image of `width` by `height` pixels. Subclasses own the pixel storage."""

    width: int
    height: int

    @property
    def bounds(self) -> Region:
        return Region(0, 0, self.width, self.height)

    def crop_and_resize(self, region: Region, width: int, height: int) -> np.ndarray:
        """Return `region` as uint8 BGR (height, width, 3). The result may alias the view's storage."""
        raise NotImplementedError

    def get_luma(self, factor: int) -> np.ndarray:
        """Return the uint8 Y plane, downscaled by `factor`."""
        raise NotImplementedError

    def get_chroma(self, factor: int) -> list[np.ndarray]:
        """Return the uint8 U and V planes, at half the size of `get_luma(factor)`, rounded up."""
        raise NotImplementedError

    def compute_downscale_factor(self, long_side: int) -> int:
        """Return the integer factor, at least 1, that brings the long side nearest to `long_side` pixels."""
        factor = round(max(self.width, self.height) / long_side)
        return max(1, min(factor, min(self.width, self.height) // _MIN_DOWNSCALED_SIDE))


class ArrayImage(ImageView):
    """A view of any array that `convert_to_bgr` accepts."""

    def __init__(self, image: np.ndarray) -> None:
        self.image = convert_to_bgr(image)
        # OpenCV reads a slice of a larger image in place, but copies any other layout on every call.
        if self.image.strides[1:] != (3, 1) or self.image.strides[0] < 3 * self.image.shape[1]:
            self.image = np.ascontiguousarray(self.image)
        self.height, self.width = self.image.shape[:2]
        self._planes_by_factor: dict[int, list[np.ndarray]] = {}

    def crop_and_resize(self, region: Region, width: int, height: int) -> np.ndarray:
        left, top, right, bottom = region
        return resize_image(self.image[top:bottom, left:right], width, height)

    def get_luma(self, factor: int) -> np.ndarray:
        return self._get_planes(factor)[0]

    def get_chroma(self, factor: int) -> list[np.ndarray]:
        luma, red, blue = self._get_planes(factor)
        half_size = [(side + 1) // 2 for side in luma.shape[::-1]]
        return [resize_image(plane, *half_size) for plane in (blue, red)]

    def _get_planes(self, factor: int) -> list[np.ndarray]:
        """Return the Y, Cr and Cb planes, each downscaled by `factor`."""
        if factor not in self._planes_by_factor:
            image = self.crop_and_resize(self.bounds, self.width // factor, self.height // factor)
            self._planes_by_factor[factor] = list(cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb)))
        return self._planes_by_factor[factor]
