"""Choosing the regions that the detector runs on again at a higher resolution."""

import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from ..geometry.regions import Region, compute_bounding_region, intersect_regions, merge_regions

_MIN_COMPONENT_CELLS = 5  # Smaller connected components are noise; empirical.
_MARGIN_CELLS = (5, 3)  # Context added in x and y; empirical.
_MAX_MERGED_AREA_RATIO = 1.3  # Merged area / sum of the two areas; empirical.
_MAX_TILE_PIXELS = 1280 * 736  # Network input pixels, about one 720p frame, which bounds memory.
_TILE_OVERLAP = 64  # Network input pixels; several times the height of small text.


def find_flagged_regions(
    flags: np.ndarray, cell_size: np.ndarray, map_region: Region, bounds: Region
) -> list[Region]:
    """Return disjoint regions within `bounds` that cover the connected components of `flags`.

    Args:
        flags: A boolean map (rows, columns).
        cell_size: The width and height of one cell, in image pixels.
        map_region: The part of the image that `flags` describes.
        bounds: The bounds of the image.
    """
    regions: list[Region] = []
    components = cv2.connectedComponentsWithStats(flags.view(np.uint8))[2][1:]
    for x, y, width, height, cell_count in components.tolist():
        if cell_count < _MIN_COMPONENT_CELLS:
            continue
        corners = np.array(
            [np.subtract((x, y), _MARGIN_CELLS), np.add((x + width, y + height), _MARGIN_CELLS)]
        )
        regions.append(
            compute_bounding_region(corners * cell_size + (map_region.left, map_region.top), bounds)
        )
    return merge_nearby_regions(regions)


def merge_nearby_regions(regions: Iterable[Region]) -> list[Region]:
    """Return disjoint regions that cover `regions`, merged wherever one pass costs little more than two."""
    merged: list[Region] = []
    for region in regions:
        while neighbor := next((other for other in merged if _should_merge(region, other)), None):
            merged.remove(neighbor)
            region = merge_regions(region, neighbor)
        if region.area:
            merged.append(region)
    return merged


def _should_merge(first: Region, second: Region) -> bool:
    if intersect_regions(first, second).area:
        return True
    return merge_regions(first, second).area < _MAX_MERGED_AREA_RATIO * (first.area + second.area)


def split_into_tiles(region: Region, scale: float) -> Iterator[Region]:
    """Yield overlapping tiles of `region`, each with about `_MAX_TILE_PIXELS` or fewer at `scale`.

    Tiles span the full width, so that no horizontal word is truncated.
    """
    tile_count = math.ceil(region.area * scale**2 / _MAX_TILE_PIXELS)
    step = region.height / tile_count
    margin = _TILE_OVERLAP / scale / 2
    for index in range(tile_count):
        top = round(region.top + index * step - margin)
        bottom = round(region.top + (index + 1) * step + margin)
        yield Region(region.left, max(region.top, top), region.right, min(region.bottom, bottom))
