import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from e2vts.runtime.geometry.lines import compute_line_quad, group_into_lines
from e2vts.runtime.geometry.quads import make_axis_aligned_quad, transform_points


@given(st.floats(-3, 3), st.permutations(range(5)))
def test_grouping_is_independent_of_angle_and_input_order(angle, order):
    boxes = [(0, 0, 80, 20), (90, 0, 150, 20), (160, 0, 260, 20), (0, 30, 70, 50), (400, 0, 480, 20)]
    rotation = np.array([[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
    quads = transform_points(np.array([make_axis_aligned_quad(*boxes[index]) for index in order]), rotation)
    lines = group_into_lines(quads)
    assert sorted([order[index] for index in line] for line in lines) == [[0, 1, 2], [3], [4]]
    expected = transform_points(make_axis_aligned_quad(0, 0, 260, 20), rotation)
    assert compute_line_quad(quads[max(lines, key=len)]) == pytest.approx(expected, abs=0.01)
