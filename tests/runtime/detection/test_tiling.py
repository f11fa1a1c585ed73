from itertools import pairwise

import numpy as np

from e2vts.runtime.detection.tiling import find_flagged_regions, split_into_tiles
from e2vts.runtime.geometry.regions import Region


def test_tiles_overlap_and_cover_the_region():
    tiles = list(split_into_tiles(Region(10, 20, 1930, 1100), 1.0))
    assert (len(tiles), tiles[0].top, tiles[-1].bottom) == (3, 20, 1100)
    assert all(upper.bottom - lower.top == 64 for upper, lower in pairwise(tiles))
    assert {(tile.left, tile.right) for tile in tiles} == {(10, 1930)}


def test_nearby_components_are_merged_and_isolated_cells_are_ignored():
    flags = np.zeros((50, 100), bool)
    flags[10:12, 10:20] = flags[10:12, 22:30] = flags[40, 90] = True
    bounds = Region(0, 0, 400, 200)
    assert find_flagged_regions(flags, np.array([4, 4]), bounds, bounds) == [Region(20, 28, 140, 60)]
