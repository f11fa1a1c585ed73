"""Rotating and cropping an `ImageView` without copying its pixels: the options `rotate` and `roi`."""

import cv2
import numpy as np

from ..errors import E2vtsError
from ..geometry.regions import Region, intersect_regions
from ..options import Options
from .transforms import resize_image
from .views import ArrayImage, ImageView

_ROTATE_CODES = {1: cv2.ROTATE_90_CLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_COUNTERCLOCKWISE}


class OrientedView(ImageView):
    """`source`, flipped left to right if `is_mirrored`, and then rotated clockwise by `quarter_turns`."""

    def __init__(self, source: ImageView, quarter_turns: int, is_mirrored: bool = False) -> None:
        self._source = source
        self._quarter_turns = quarter_turns % 4
        self._is_mirrored = is_mirrored
        self.width, self.height = self._rotate_size(source.width, source.height)
        self._luma_by_factor: dict[int, np.ndarray] = {}

    def crop_and_resize(self, region: Region, width: int, height: int) -> np.ndarray:
        pixels = self._source.crop_and_resize(self._map_to_source(region), *self._rotate_size(width, height))
        return self._apply_orientation(pixels)

    def crop(self, region: Region) -> "OrientedView":
        """Return a view of `region`, for which the source is cropped before it is oriented."""
        source = crop_view(self._source, self._map_to_source(region))
        return OrientedView(source, self._quarter_turns, self._is_mirrored)

    def get_luma(self, factor: int) -> np.ndarray:
        if factor not in self._luma_by_factor:
            self._luma_by_factor[factor] = self._apply_orientation(self._source.get_luma(factor))
        return self._luma_by_factor[factor]

    def get_chroma(self, factor: int) -> list[np.ndarray]:
        return [self._apply_orientation(plane) for plane in self._source.get_chroma(factor)]

    def _map_to_source(self, region: Region) -> Region:
        left, top, right, bottom = region
        width, height = self.width, self.height
        for _ in range(self._quarter_turns):
            left, top, right, bottom = top, width - right, bottom, width - left
            width, height = height, width
        if self._is_mirrored:
            left, right = width - right, width - left
        return Region(left, top, right, bottom)

    def _rotate_size(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self._quarter_turns % 2 else (width, height)

    def _apply_orientation(self, image: np.ndarray) -> np.ndarray:
        if self._is_mirrored:
            image = cv2.flip(image, 1)
        return cv2.rotate(image, _ROTATE_CODES[self._quarter_turns]) if self._quarter_turns else image


class CroppedView(ImageView):
    """A non-empty `region` within `source`. Its planes are aligned with it to within one of their pixels."""

    def __init__(self, source: ImageView, region: Region) -> None:
        self._source = source
        self._region = region
        self.width, self.height = region.width, region.height

    def crop_and_resize(self, region: Region, width: int, height: int) -> np.ndarray:
        x, y = self._region.left, self._region.top
        source_region = Region(region.left + x, region.top + y, region.right + x, region.bottom + y)
        return self._source.crop_and_resize(source_region, width, height)

    def get_luma(self, factor: int) -> np.ndarray:
        left, top = self._region.left // factor, self._region.top // factor
        luma = self._source.get_luma(factor)
        return np.ascontiguousarray(
            luma[top : top + self.height // factor, left : left + self.width // factor]
        )

    def get_chroma(self, factor: int) -> list[np.ndarray]:
        left, top = self._region.left // factor // 2, self._region.top // factor // 2
        width, height = (self.width // factor + 1) // 2, (self.height // factor + 1) // 2
        planes = (plane[top : top + height, left : left + width] for plane in self._source.get_chroma(factor))
        return [np.ascontiguousarray(resize_image(plane, width, height)) for plane in planes]


def crop_view(view: ImageView, region: Region) -> ImageView:
    """Return a view of a non-empty `region` within `view`. An array's other pixels are never converted."""
    if isinstance(view, OrientedView):
        return view.crop(region)
    if isinstance(view, ArrayImage):
        return ArrayImage(view.image[region.top : region.bottom, region.left : region.right])
    return CroppedView(view, region)


def rotate_view(view: ImageView, degrees: int) -> ImageView:
    """Return `view` rotated clockwise by `degrees`, a multiple of 90."""
    return OrientedView(view, degrees // 90) if degrees else view


def apply_viewport(view: ImageView, options: Options) -> ImageView:
    """Return `view` rotated by `options.rotate`, and then cropped to its intersection with `options.roi`.

    Raises:
        E2vtsError: `options.roi` lies outside the rotated image.
    """
    view = rotate_view(view, options.rotate)
    if options.roi is None:
        return view
    x, y, width, height = options.roi
    region = intersect_regions(Region(x, y, x + width, y + height), view.bounds)
    if not region.area:
        raise E2vtsError(
            f"roi {x},{y},{width},{height} is outside the upright image of {view.width}x{view.height}"
        )
    return crop_view(view, region)


def translate_to_source(quads: np.ndarray, options: Options) -> np.ndarray:
    """Convert `quads` (..., 4, 2) from the pixels of `apply_viewport` to those of the whole upright image."""
    return quads if options.roi is None else quads + np.array(options.roi[:2], quads.dtype)
