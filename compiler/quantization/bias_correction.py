"""Canceling the mean output error that rounding a convolution's weights causes."""

from collections.abc import Iterable, Mapping

import numpy as np

from ..compression.statistics import InputStatistics
from ..graph.layers import Layer
from .plan import QuantizedWeights


def compute_bias_corrections(
    layers: Iterable[Layer],
    weights: Mapping[str, QuantizedWeights],
    statistics: Mapping[str, InputStatistics],
) -> dict[str, np.ndarray]:
    """Return `QuantizationPlan.bias_corrections` for the ungrouped convolutions among `weights`."""
    return {
        name: (exact - weights[name].dequantize()).sum((2, 3)) @ statistics[name].mean
        for _, name, exact in layers
        if name in weights and name in statistics and len(statistics[name].mean) == exact.shape[1]
    }
