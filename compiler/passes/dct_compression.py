"""Storing the int8 weights as quantized DCT coefficients."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from e2vts.runtime.coded_model import CodedWeights

from ..compression.bit_allocation import allocate_layer_steps, encode_layer
from ..compression.dct import build_low_frequency_basis, encode_weights
from ..compression.statistics import InputStatistics, measure_conv_inputs
from ..graph.layers import Layer, iter_layers
from ..pipeline.context import PassContext
from ..pipeline.model import GraphModel, Task
from ..pipeline.results import Report
from ..quantization.acceptance import is_plan_acceptable
from ..quantization.bias_correction import compute_bias_corrections
from ..quantization.plan import compute_weight_limit
from ..settings import MAX_QUANTIZATION_DROP, BuildSettings
from .base import GraphPass, PassResult

# Mean rates, in the order tried. Lower ones lose real words, which generated validation data does not show.
_BITS_PER_WEIGHT = {"detector": (5.0, 5.3, 5.6), "recognizer": (6.2,)}
_SUBSPACE_STEPS = (1, 0.5, 0.25)  # In int8 units, in the order tried, after `DctProjectionPass`.
_MIN_WEIGHT_COUNT = 2048  # A smaller tensor stays uncoded. Empirical.
_CALIBRATION_INPUT_COUNTS = {"detector": 16, "recognizer": 64}  # Empirical.


@dataclass(frozen=True)
class DctCompressionReport(Report):
    dct: str | float
    coded_layers: int | None = None


@dataclass(frozen=True)
class DctCompressionPass(GraphPass):
    """Replaces quantized weights by the coarsest DCT coding that keeps the score.

    The score must stay within `allowed_drop` of the float model's, and within `max_drop` of the source's.
    If no coding does, the model is unchanged. Skipped for a float model, and disabled by `--dct off`.
    """

    mode: str | float
    """Either "auto", or the fraction of frequencies that `DctProjectionPass` removed."""
    allowed_drop: float
    max_drop: float

    name = "compress"
    failure_hint = "use --dct off"

    @classmethod
    def from_settings(cls, settings: BuildSettings, task: Task) -> Self | None:
        return None if settings.dct == "off" else cls(settings.dct, MAX_QUANTIZATION_DROP, settings.max_drop)

    def run(self, model: GraphModel, context: PassContext) -> PassResult[GraphModel]:
        if not model.plan.weights:
            return PassResult(model, skip_reason="only int8 weights are DCT-coded")
        layers = [layer for layer in iter_layers(model.graph) if layer.name in model.plan.weights]
        inputs = context.datasets.build_calibration_inputs(model.spec, _CALIBRATION_INPUT_COUNTS[model.task])
        statistics = measure_conv_inputs(model.graph, inputs)
        for codes in self._iter_codings(model, layers, statistics):
            candidate = _apply_codes(model, layers, codes, statistics)
            if is_plan_acceptable(candidate, context.evaluator, self.allowed_drop, self.max_drop):
                return PassResult(candidate, DctCompressionReport(self.mode, len(codes)))
        return PassResult(model, DctCompressionReport("off, since even fine steps cost too much"))

    def _iter_codings(
        self, model: GraphModel, layers: list[Layer], statistics: Mapping[str, InputStatistics]
    ) -> Iterator[dict[str, CodedWeights]]:
        """Yield codes by weight name, in order of increasing size."""
        weights = {layer.name: model.plan.weights[layer.name].normalize(layer.weights) for layer in layers}
        if model.filter_scales:
            basis = build_low_frequency_basis(float(self.mode))
            for step in _SUBSPACE_STEPS:
                yield {
                    name: encode_weights(values, basis, np.full(len(basis), step))
                    for name, values in weights.items()
                    if name in model.filter_scales
                }
            return
        weights = {name: values for name, values in weights.items() if values.size >= _MIN_WEIGHT_COUNT}
        for bits in _BITS_PER_WEIGHT[model.task]:
            steps = allocate_layer_steps(weights, model.sensitivities, bits)
            yield {
                name: encode_layer(weights[name], step, statistics.get(name)) for name, step in steps.items()
            }


def _apply_codes(
    model: GraphModel,
    layers: list[Layer],
    codes: Mapping[str, CodedWeights],
    statistics: Mapping[str, InputStatistics],
) -> GraphModel:
    """Return `model` with the decoded weights, and with biases that cancel the mean of their error."""
    weights = dict(model.plan.weights)
    for layer in layers:
        name = layer.name
        if name not in codes:
            continue
        code = codes[name]._replace(limit=compute_weight_limit(model.weight_bits))
        weights[name] = replace(weights[name], values=code.decode().reshape(layer.weights.shape), coded=code)
    bias_corrections = compute_bias_corrections(layers, weights, statistics)
    return replace(model, plan=replace(model.plan, weights=weights, bias_corrections=bias_corrections))
