import numpy as np
import pytest

from e2vts.compiler.quantization.plan import QuantizationParams, QuantizedWeights


@pytest.mark.parametrize(
    ("low", "high", "scale", "zero_point"), [(-1, 1.55, 0.01, 100), (1, 2.55, 0.01, 0), (0, 0, 1e-3 / 255, 0)]
)
def test_activation_range_includes_zero(low, high, scale, zero_point):
    assert QuantizationParams.from_range(low, high) == (pytest.approx(scale), zero_point)


@pytest.mark.parametrize(("bits", "limit"), [(7, 63), (8, 127)])
def test_each_filter_uses_the_whole_integer_range(bits, limit):
    weights = np.random.default_rng(0).standard_normal((3, 20)) * [[1], [10], [0]]
    quantized = QuantizedWeights.from_float(weights, bits)
    assert np.abs(quantized.values).max(1).tolist() == [limit, limit, 0]
    assert (quantized.scales > 0).all()
    assert np.abs(quantized.normalize(quantized.dequantize() - weights)).max() <= 0.5


def test_rounding_errors_cancel_within_each_kernel():
    weights = np.random.default_rng(0).standard_normal((4, 5, 3, 3))
    quantized = QuantizedWeights.from_float(weights, 7)
    errors = quantized.normalize(quantized.dequantize() - weights)
    assert np.abs(errors.sum((2, 3))).max() <= 0.5001 and np.abs(errors).max() < 1
    assert np.abs(quantized.values).max() == 63
