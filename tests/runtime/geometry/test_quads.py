import numpy as np
import pytest
from hypothesis import given
from support.strategies import RBOXES

from e2vts.runtime.geometry.quads import (
    compute_areas,
    convert_quads_to_rboxes,
    convert_rboxes_to_quads,
    make_axis_aligned_quad,
    pad_quads,
)


@given(RBOXES)
def test_rbox_round_trips_through_a_quad(rbox):
    quad = convert_rboxes_to_quads(rbox)
    assert convert_quads_to_rboxes(quad) == pytest.approx(rbox, abs=0.01)
    assert compute_areas(quad) == pytest.approx(rbox[2] * rbox[3], rel=1e-3)


def test_padding_is_proportional_to_height_on_every_side():
    actual = pad_quads(make_axis_aligned_quad(0, 0, 100, 20), 0.1)
    np.testing.assert_allclose(actual, make_axis_aligned_quad(-2, -2, 102, 22), atol=1e-4)
