import numpy as np
import pytest

from e2vts.compiler.passes.parity import check_output_parity
from e2vts.runtime import E2vtsError


def check_against_ones(output):
    images = [np.zeros((1, 8, 8, 3))]
    check_output_parity(
        lambda _: {"score": output}, lambda _: {"score": np.ones(4)}, images, {"score": 0.01}, "stub"
    )


def test_error_above_the_tolerance_is_reported_with_its_value():
    check_against_ones(np.full(4, 1.009))
    with pytest.raises(
        E2vtsError, match=r"'score' with input shape \(1, 8, 8, 3\).* 0\.02 exceeds tolerance 0\.01"
    ):
        check_against_ones(np.full(4, 1.02))


@pytest.mark.parametrize(
    ("output", "message"), [(np.ones(1), r"shape is \(1,\)"), (np.full(4, np.nan), "error nan")]
)
def test_wrong_shape_and_nan_fail(output, message):
    with pytest.raises(E2vtsError, match=message):
        check_against_ones(output)
