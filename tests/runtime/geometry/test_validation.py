import numpy as np
import pytest

from e2vts.runtime import E2vtsError
from e2vts.runtime.geometry.quads import make_axis_aligned_quad
from e2vts.runtime.geometry.regions import Region
from e2vts.runtime.geometry.validation import validate_quads

BOUNDS = Region(0, 0, 640, 360)
QUAD = make_axis_aligned_quad(105, 105, 225, 140)


@pytest.mark.parametrize(
    ("quads", "message"),
    [
        ([[10, 10, 90, 40], [10, 60, 90, 90]], r"shape \(N, 4, 2\).*not \(2, 4\)"),
        ([10, 10, 90, 40], "shape"),
        (QUAD.reshape(1, 8), "shape"),
        (QUAD[None, None], "shape"),
        ([QUAD.tolist(), [[1, 2]]], "different lengths"),
        (QUAD.astype(str), "numbers"),
        (7, "shape"),
        ([QUAD, QUAD * np.nan], r"quads\[1\].*not a pixel position"),
        (QUAD * (1, 0), "smaller than a pixel"),
        (QUAD / 640, "smaller than a pixel"),
        (QUAD[[0, 1, 3, 2]], "crossing edges"),
        (QUAD[::-1], "clockwise"),
        (QUAD * (1e6, 1), "far larger"),
    ],
)
def test_invalid_quads_are_rejected(quads, message):
    with pytest.raises(E2vtsError, match=message):
        validate_quads(quads, BOUNDS)


def test_valid_forms_are_converted():
    assert validate_quads([], BOUNDS).shape == (0, 4, 2)
    for quads in (QUAD, [QUAD.tolist()], QUAD.astype(np.uint8)[None]):
        assert validate_quads(quads, BOUNDS).tolist() == [QUAD.tolist()]
