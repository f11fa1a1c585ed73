import numpy as np
import pytest

from e2vts.runtime.geometry.quads import make_axis_aligned_quad, rotate_corner_order
from e2vts.runtime.recognition.preprocessing import rectify_crop


@pytest.mark.parametrize("quarter_turns", range(4))
def test_rectifying_a_rotated_quad_gives_the_rotated_pixels(quarter_turns):
    image = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
    crop = rectify_crop(image, rotate_corner_order(make_axis_aligned_quad(10, 5, 50, 25), quarter_turns))
    assert np.array_equal(crop, np.rot90(image[5:25, 10:50], quarter_turns))
