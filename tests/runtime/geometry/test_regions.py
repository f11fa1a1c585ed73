import numpy as np

from e2vts.runtime.geometry.quads import make_axis_aligned_quad
from e2vts.runtime.geometry.regions import (
    Region,
    compute_bounding_region,
    intersect_regions,
    touches_inner_edge,
)

BOUNDS = Region(0, 0, 100, 50)


def test_diagonally_disjoint_regions_have_an_empty_intersection():
    assert intersect_regions(Region(0, 0, 10, 10), Region(20, 20, 30, 30)).area == 0


def test_bounding_region_rounds_outward_and_is_clipped():
    assert compute_bounding_region(np.array([[1.9, -5], [20.1, 70]]), BOUNDS) == Region(1, 0, 21, 50)


def test_edges_of_the_image_are_not_inner_edges():
    quads = np.array([make_axis_aligned_quad(0, 0, 20, 10), make_axis_aligned_quad(40, 20, 59, 30)])
    assert touches_inner_edge(quads, Region(0, 0, 60, 50), BOUNDS, 3).tolist() == [False, True]
