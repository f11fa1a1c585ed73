import numpy as np
import pytest
from hypothesis import given
from support.strategies import RBOXES

from e2vts.runtime.geometry.overlap import apply_nms, compute_intersection_areas, compute_iou_matrix
from e2vts.runtime.geometry.quads import (
    compute_areas,
    convert_rboxes_to_quads,
    make_axis_aligned_quad,
    rotate_corner_order,
)


@given(RBOXES, RBOXES)
def test_intersection_is_symmetric_and_bounded_by_both_areas(first_rbox, second_rbox):
    first, second = convert_rboxes_to_quads(first_rbox[None]), convert_rboxes_to_quads(second_rbox[None])
    area = compute_intersection_areas(first, second).item()
    assert area == pytest.approx(compute_intersection_areas(second, first).item(), abs=1, rel=1e-3)
    assert 0 <= area <= 1.001 * min(compute_areas(first), compute_areas(second)) + 1


@given(RBOXES)
def test_iou_is_independent_of_corner_order(rbox):
    quad = convert_rboxes_to_quads(rbox[None])
    assert compute_iou_matrix(quad, rotate_corner_order(quad, 1)).item() == pytest.approx(1, abs=1e-2)


def test_iou_of_half_shifted_squares_is_one_third():
    first, second = make_axis_aligned_quad(0, 0, 10, 10), make_axis_aligned_quad(5, 0, 15, 10)
    assert compute_iou_matrix(first[None], second[None]).item() == pytest.approx(1 / 3)


def test_nms_suppresses_a_nested_quad_only_if_its_container_is_kept():
    boxes = [(0, 0, 100, 20), (0, 0, 20, 20), (80, 0, 100, 20), (200, 0, 220, 20)]
    quads = np.array([make_axis_aligned_quad(*box) for box in boxes])
    assert apply_nms(quads, np.array([3, 2, 1, 0]), 0.5).tolist() == [0, 3]
    assert apply_nms(quads, np.array([2, 3, 1, 0]), 0.5).tolist() == [1, 2, 3]
