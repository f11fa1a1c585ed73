"""Choosing the quantization steps of DCT coefficients. Weights and steps are in int8 units."""

from collections.abc import Mapping

import numpy as np

from e2vts.runtime.coded_model import CodedWeights

from .dct import build_dct_basis, encode_weights
from .statistics import InputStatistics

_MIN_STEP = 1.5  # Empirical. A layer with a finer step stays uncoded.
_MAX_STEP = 30.0  # Empirical.
_MAX_STEP_RATIO = 16.0  # Between the coarsest and the finest frequency of one layer. Empirical.
_GAUSSIAN_ENTROPY = 2.05  # Bits, of a unit Gaussian that is quantized with a step of 1.
_BISECTION_COUNT = 60  # Enough to reach float64 precision.


def allocate_layer_steps(
    weights: Mapping[str, np.ndarray], sensitivities: Mapping[str, float], bits_per_weight: float
) -> dict[str, float]:
    """Return the steps that minimize the total error at a mean rate of about `bits_per_weight`.

    A layer's step is proportional to sqrt(size / sensitivity). Layers whose step is below 1.5 are omitted.
    """
    sizes = np.array([values.size for values in weights.values()], float)
    deviations = np.array([values.std() + 1e-6 for values in weights.values()])
    relative_steps = np.sqrt(sizes / [sensitivities[name] for name in weights])
    low, high = 1e-9, 1e9
    for _ in range(_BISECTION_COUNT):
        middle = np.sqrt(low * high)
        steps = np.clip(relative_steps * middle, 1, _MAX_STEP)
        total_bits = np.maximum(0, np.log2(deviations / steps) + _GAUSSIAN_ENTROPY) @ sizes
        low, high = (middle, high) if total_bits > bits_per_weight * sizes.sum() else (low, middle)
    return {name: step for name, step in zip(weights, steps.tolist(), strict=True) if step >= _MIN_STEP}


def encode_layer(weights: np.ndarray, step: float, statistics: InputStatistics | None) -> CodedWeights:
    """Code each kernel with a DCT of its own size, most finely at the input's strongest frequencies.

    `step` is the geometric mean of the frequencies' steps. Without `statistics`, there is no transform.
    """
    power = np.ones((1, 1)) if statistics is None else statistics.power + 1e-12
    if power.size == 1:  # An integer step decodes without a second rounding.
        return encode_weights(weights, build_dct_basis(1, 1), np.array([round(step)]))
    relative_steps = np.clip(np.sqrt(power.max() / power.ravel()), 1, _MAX_STEP_RATIO)
    relative_steps /= np.exp(np.log(relative_steps).mean())
    return encode_weights(weights, build_dct_basis(*power.shape), step * relative_steps)
