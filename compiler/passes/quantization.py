"""Post-training quantization, with a float fallback for the most sensitive layers."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..compression.statistics import measure_conv_inputs
from ..graph.layers import Layer, iter_layers
from ..pipeline.context import PassContext
from ..pipeline.model import GraphModel, Task
from ..pipeline.results import Report
from ..quantization.acceptance import is_plan_acceptable
from ..quantization.bias_correction import compute_bias_corrections
from ..quantization.calibration import calibrate_activation_ranges
from ..quantization.plan import QuantizationPlan, QuantizedWeights, compute_weight_limit
from ..quantization.propagation import (
    compute_activation_params,
    compute_int8_input_fraction,
    find_range_sources,
)
from ..quantization.sensitivity import measure_layer_sensitivity
from ..settings import MAX_QUANTIZATION_DROP, BuildSettings
from .base import GraphPass, PassResult

# Numbers of inputs. Empirical.
_CALIBRATION_INPUT_COUNTS = {"detector": 64, "recognizer": 256}
_SENSITIVITY_INPUT_COUNTS = {"detector": 4, "recognizer": 24}
_FLOAT_FRACTIONS = (0, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)  # Of the layers, in the order tried.
MIN_INT8_INPUT_FRACTION = 0.6  # Empirical: below this, conversions cost more than int8 arithmetic saves.
_DROP_FRACTION_WITH_DCT = 0.7  # Of MAX_QUANTIZATION_DROP. DCT coding gets the rest.
_SUBSPACE_HEADROOM = 2  # Integer steps left free for the error of DCT coding.


@dataclass(frozen=True)
class QuantizationReport(Report):
    float_arithmetic: str | None
    """Which layers have int8 weights but compute in float, and why."""
    float_points: float
    """The score before quantization."""
    quantize: str
    float_layers: list[str]
    """The nodes left in float because int8 cost too much accuracy."""


@dataclass(frozen=True)
class QuantizationPass(GraphPass):
    """Fills in the quantization plan: static for convolutions and linear layers, dynamic for LSTMs.

    While the score drops by more than `allowed_drop`, or by more than `max_drop` below the source, a
    growing fraction of the most sensitive layers stays in float. Disabled by `--quantize none`.
    """

    mode: str
    """Either "int8", for 8-bit weights and activations, or "dynamic", for 8-bit weights only."""
    backend: str
    weight_bits: int
    allowed_drop: float
    max_drop: float

    name = "quantize"
    failure_hint = "use --quantize dynamic or none, or a lower --sparsity"

    @classmethod
    def from_settings(cls, settings: BuildSettings, task: Task) -> Self | None:
        if settings.quantize == "none":
            return None
        return cls(
            mode=settings.quantize,
            backend=settings.backend,
            weight_bits=settings.target.weight_bits,
            allowed_drop=MAX_QUANTIZATION_DROP * (1 if settings.dct == "off" else _DROP_FRACTION_WITH_DCT),
            max_drop=settings.max_drop,
        )

    def run(self, model: GraphModel, context: PassContext) -> PassResult[GraphModel]:
        graph = model.graph
        inputs = context.datasets.build_calibration_inputs(model.spec, _CALIBRATION_INPUT_COUNTS[model.task])
        layers = list(iter_layers(graph))
        is_static = self.mode == "int8"
        float_arithmetic = None
        if is_static and compute_int8_input_fraction(graph) < MIN_INT8_INPUT_FRACTION:
            is_static = False
            float_arithmetic = (
                "convolutions: most have no int8 neighbours, so converting around each would be slower "
                "than float"
            )
        activation_ranges = (
            calibrate_activation_ranges(graph, dict.fromkeys(find_range_sources(graph)), inputs)
            if is_static
            else {}
        )
        weights = {layer.name: self._quantize_weights(layer, model) for layer in layers}
        statistics = measure_conv_inputs(graph, inputs[: len(inputs) // 4])
        layer_sensitivities = measure_layer_sensitivity(
            graph, inputs[: _SENSITIVITY_INPUT_COUNTS[model.task]]
        )
        # Nodes are ranked, by output name, so that the two matrices of an LSTM stay together.
        ranked_layers = sorted(layers, key=lambda layer: -layer_sensitivities[layer.name])
        ranked_nodes = list(dict.fromkeys(layer.node.output[0] for layer in ranked_layers))
        float_score = context.evaluator.compute_score(model)
        model = replace(
            model, backend=self.backend, weight_bits=self.weight_bits, sensitivities=layer_sensitivities
        )

        def build_plan(float_weights: Collection[str]) -> QuantizationPlan:
            sources = find_range_sources(graph, float_weights) if is_static else {}
            activation_ranges.update(
                calibrate_activation_ranges(graph, set(sources.values()) - set(activation_ranges), inputs)
            )
            quantized = {name: values for name, values in weights.items() if name not in float_weights}
            return QuantizationPlan(
                quantized,
                compute_activation_params(graph, sources, activation_ranges),
                compute_bias_corrections(layers, quantized, statistics),
            )

        for count in dict.fromkeys(math.ceil(fraction * len(ranked_nodes)) for fraction in _FLOAT_FRACTIONS):
            float_layers = [layer for layer in layers if layer.node.output[0] in ranked_nodes[:count]]
            is_all_float = count == len(ranked_nodes)
            plan = QuantizationPlan() if is_all_float else build_plan({layer.name for layer in float_layers})
            candidate = replace(model, plan=plan)
            if is_plan_acceptable(candidate, context.evaluator, self.allowed_drop, self.max_drop):
                break
        float_nodes = sorted({layer.node.name for layer in float_layers})
        return PassResult(
            candidate, QuantizationReport(float_arithmetic, float_score, self.mode, float_nodes)
        )

    def _quantize_weights(self, layer: Layer, model: GraphModel) -> QuantizedWeights:
        filter_scales = model.filter_scales.get(layer.name)
        if filter_scales is None:
            return QuantizedWeights.from_float(layer.weights, self.weight_bits)
        peak = np.abs(layer.weights / filter_scales[:, None, None, None]).max()
        limit = compute_weight_limit(self.weight_bits) - _SUBSPACE_HEADROOM
        return QuantizedWeights.from_float(
            layer.weights, self.weight_bits, filter_scales * max(peak, 1e-7) / limit
        )
