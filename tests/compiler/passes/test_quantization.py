from dataclasses import replace

import numpy as np
import pytest
from support.compiler import make_context, make_graph_model

from e2vts.compiler.graph.layers import iter_layers
from e2vts.compiler.graph.session import create_session
from e2vts.compiler.passes.quantization import QuantizationPass

PASS = QuantizationPass(mode="int8", backend="onnx", weight_bits=8, allowed_drop=1, max_drop=5)


def quantize_model(compiler_pass=PASS, compute_score=lambda model: 90.0):
    model = make_graph_model("detector")
    return compiler_pass.run(model, make_context(model, compute_score))


@pytest.mark.parametrize(("weight_bits", "expected_peak"), [(7, 63), (8, 127)])
def test_weights_fill_the_bit_width(weight_bits, expected_peak):
    result = quantize_model(replace(PASS, weight_bits=weight_bits))
    assert [np.abs(weights.values).max() for weights in result.model.plan.weights.values()] == [
        expected_peak
    ] * 3
    assert result.report.float_layers == []


def test_highest_sensitivity_layer_stays_in_float_if_the_drop_is_too_large():
    result = quantize_model(compute_score=lambda model: 88 if len(model.plan.weights) == 3 else 90)
    sensitivities = result.model.sensitivities
    worst_layer = max(sensitivities, key=sensitivities.get)
    assert set(result.model.plan.weights) == set(sensitivities) - {worst_layer}
    assert result.report.float_layers == [worst_layer.removesuffix(".weight")]


def test_drop_of_earlier_passes_reduces_the_allowed_drop():
    result = quantize_model(compute_score=lambda model: 84.9 if model.plan.weights else 85.2)
    assert not result.model.plan.weights
    assert result.report.float_layers == ["conv0", "conv1", "conv2"]


def test_model_that_has_already_failed_the_gate_is_still_quantized():
    assert quantize_model(compute_score=lambda model: 70.0).report.float_layers == []


def test_bias_corrections_cancel_the_mean_error_of_rounded_weights():
    model = quantize_model(replace(PASS, weight_bits=3)).model
    layer = next(iter_layers(model.graph))
    run_graph = create_session(model.graph, [layer.node.input[0]])
    (features,) = run_graph({"image": model.make_example_input()}).values()
    error = model.plan.weights[layer.name].dequantize() - layer.weights
    mean_error = np.einsum("ochw,c->o", error, features.mean((0, 2, 3)))
    assert np.abs(mean_error).max() > 1e-4
    assert model.plan.bias_corrections[layer.name] == pytest.approx(-mean_error, abs=1e-6)
