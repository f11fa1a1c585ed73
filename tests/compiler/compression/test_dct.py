import numpy as np
import pytest

from e2vts.compiler.compression.dct import build_dct_basis, build_low_frequency_basis, encode_weights


@pytest.mark.parametrize(("alpha", "frequency_count"), [(0, 225), (0.6, 90), (1, 1)])
def test_low_frequency_basis_is_orthonormal_and_starts_with_the_mean(alpha, frequency_count):
    basis = build_low_frequency_basis(alpha)
    np.testing.assert_allclose(basis @ basis.T, np.eye(frequency_count), atol=1e-9)
    np.testing.assert_allclose(basis[0], 1 / 15)


def test_coding_error_is_that_of_uniform_quantization_and_the_remainder_is_exact():
    weights = np.rint(np.random.default_rng(0).normal(0, 20, 9 * 500 + 4))
    error = encode_weights(weights, build_dct_basis(3, 3), np.full(9, 8.0)).decode() - weights
    assert error[:-4].std() == pytest.approx(8 / np.sqrt(12), rel=0.05)
    assert not error[-4:].any()
