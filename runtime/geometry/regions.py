"""Axis-aligned rectangles of whole pixels."""

import math
from typing import NamedTuple

import numpy as np


class Region(NamedTuple):
    """A rectangle in pixels. `right` and `bottom` are exclusive, and an inverted region is empty."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def from_image(cls, image: np.ndarray) -> "Region":
        """Return the bounds of an array (height, width, ...)."""
        return cls(0, 0, image.shape[1], image.shape[0])

    @property
    def width(self) -> int:
        return max(0, self.right - self.left)

    @property
    def height(self) -> int:
        return max(0, self.bottom - self.top)

    @property
    def area(self) -> int:
        return self.width * self.height


EMPTY_REGION = Region(0, 0, 0, 0)


def intersect_regions(first: Region, second: Region) -> Region:
    """Return the intersection, whose area is 0 if the regions are disjoint."""
    return Region(
        max(first.left, second.left),
        max(first.top, second.top),
        min(first.right, second.right),
        min(first.bottom, second.bottom),
    )


def merge_regions(first: Region, second: Region) -> Region:
    """Return the smallest region that contains both."""
    return Region(
        min(first.left, second.left),
        min(first.top, second.top),
        max(first.right, second.right),
        max(first.bottom, second.bottom),
    )


def compute_bounding_region(points: np.ndarray, bounds: Region) -> Region:
    """Return the smallest region that contains `points` (N, 2), clipped to `bounds`."""
    xs, ys = points.T.tolist()
    region = Region(math.floor(min(xs)), math.floor(min(ys)), math.ceil(max(xs)), math.ceil(max(ys)))
    return intersect_regions(region, bounds)


def contains_centers(quads: np.ndarray, region: Region) -> np.ndarray:
    """Return a mask (N,) of the `quads` (N, 4, 2) whose center is in `region`."""
    centers = quads.mean(1)
    is_inside = (centers >= (region.left, region.top)) & (centers < (region.right, region.bottom))
    return np.asarray(is_inside.all(1))


def touches_inner_edge(quads: np.ndarray, region: Region, bounds: Region, distance: float) -> np.ndarray:
    """Return a mask (N,) of the `quads` (N, 4, 2) that `region` may truncate.

    Those come within `distance` pixels of an edge of `region` that is not also an edge of `bounds`.
    """
    gaps = np.hstack([quads.min(1) - (region.left, region.top), (region.right, region.bottom) - quads.max(1)])
    return np.asarray(((gaps < distance) & np.not_equal(region, bounds)).any(1))
