"""The description of how a float graph runs in 8 bits, which each backend lowers to its own operators."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from onnx import NodeProto

from e2vts.runtime.coded_model import CodedWeights

from ..graph.layers import compute_filter_peaks

_MIN_RANGE = 1e-3  # Keeps the scale of an all-zero activation positive.
# Bounds on a filter's scale that keep the int32 bias of an all-zero filter from saturating.
_MIN_RELATIVE_SCALE = 1e-3
_MIN_SCALE = 1e-7
_MAX_BIAS = 2**30  # Leaves half of the int32 accumulator's range for the products.


def compute_weight_limit(bits: int) -> int:
    """Return the largest magnitude of a symmetric integer weight of `bits` bits."""
    return 2 ** (bits - 1) - 1


class QuantizationParams(NamedTuple):
    """An activation's affine mapping: `real = scale * (stored - zero_point)`, with `stored` in [0, 255]."""

    scale: float
    zero_point: int

    @classmethod
    def from_range(cls, low: float, high: float) -> Self:
        """Return the mapping for [`low`, `high`], extended so that it represents 0 exactly."""
        low = min(low, 0.0)
        high = max(high, _MIN_RANGE)
        scale = float(np.float32((high - low) / 255))
        return cls(scale, round(-low / scale))


@dataclass(frozen=True)
class QuantizedWeights:
    """A layer's weights, quantized symmetrically with one scale for each filter."""

    values: np.ndarray
    """int8, with the shape of `Layer.weights`."""
    scales: np.ndarray
    """float32 (filters,)."""
    coded: CodedWeights | None = None
    """If set, the DCT coefficients that decode to `values`."""

    @classmethod
    def from_float(cls, weights: np.ndarray, bits: int, scales: np.ndarray | None = None) -> Self:
        """Round `weights`, filters first. The default `scales` map each filter's peak to the limit."""
        limit = compute_weight_limit(bits)
        # Given `scales` are those of a DCT subspace, from which each weight must deviate as little as it can.
        round_weights = _round_kernels if scales is None else np.rint
        if scales is None:
            scales = compute_filter_peaks(weights).ravel() / limit
            scales = np.maximum(scales, max(_MIN_RELATIVE_SCALE * scales.max(), _MIN_SCALE))
        values = round_weights((weights / _expand_scales(scales, weights.ndim)).clip(-limit, limit))
        return cls(values.astype(np.int8), scales.astype(np.float32))

    def dequantize(self) -> np.ndarray:
        """Return the float weights that `values` represent."""
        return self.values * _expand_scales(self.scales, self.values.ndim)

    def normalize(self, weights: np.ndarray) -> np.ndarray:
        """Return float `weights` in units of each filter's scale, without rounding."""
        return weights / _expand_scales(self.scales, weights.ndim)


def _round_kernels(weights: np.ndarray) -> np.ndarray:
    """Round `weights` (filters, channels, ...) so that each kernel's errors sum to at most half a step.

    Neighboring activations are similar, so that sum causes most of the output's error. The weights that are
    nearest to halfway are rounded the other way.
    """
    kernels = weights.reshape(*weights.shape[:2], -1)
    floors = np.floor(kernels)
    fractions = kernels - floors
    ranks = (-fractions).argsort(-1, kind="stable").argsort(-1)
    return np.asarray(floors + (ranks < np.rint(fractions.sum(-1, keepdims=True)))).reshape(weights.shape)


def _expand_scales(scales: np.ndarray, rank: int) -> np.ndarray:
    return scales.reshape(-1, *[1] * (rank - 1))


@dataclass(frozen=True)
class QuantizationPlan:
    """Which weights and activations are 8-bit. The empty plan leaves a graph in float."""

    weights: Mapping[str, QuantizedWeights] = field(default_factory=dict)
    """By initializer name."""
    activations: Mapping[str, QuantizationParams] = field(default_factory=dict)
    """By tensor name."""
    bias_corrections: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By the initializer name of a convolution's weights: what cancels their mean error, (filters,)."""

    def is_static(self, node: NodeProto) -> bool:
        """Return whether a layer has both int8 weights and a calibrated input."""
        return node.input[1] in self.weights and node.input[0] in self.activations

    def compute_bias(self, conv: NodeProto, initializers: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the float32 bias (filters,) of `conv`, zero if it has none, plus its correction."""
        if len(conv.input) > 2 and conv.input[2]:
            bias = initializers[conv.input[2]]
        else:
            bias = np.zeros(len(initializers[conv.input[1]]), np.float32)
        return (bias + self.bias_corrections.get(conv.input[1], 0)).astype(np.float32)

    def quantize_bias(
        self, conv: NodeProto, initializers: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the int32 bias of a static `conv`, and its float32 scales."""
        scales = self.weights[conv.input[1]].scales * np.float32(self.activations[conv.input[0]].scale)
        values = np.rint(self.compute_bias(conv, initializers) / scales).clip(-_MAX_BIAS, _MAX_BIAS)
        return values.astype(np.int32), scales
