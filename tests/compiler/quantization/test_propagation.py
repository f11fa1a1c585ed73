import pytest
from support.graphs import CASES, Case

from e2vts.compiler.quantization.plan import QuantizationParams
from e2vts.compiler.quantization.propagation import (
    compute_activation_params,
    compute_int8_input_fraction,
    find_range_sources,
)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("conv_relu", {"y": "y"}),
        ("max_pool", {"y": "x"}),
        ("residual_block", {"c": "c", "y": "y"}),
        ("channel_attention", {name: name for name in "pcgy"}),
        ("sigmoid", {}),
        ("mul_by_scalar", {}),
        ("matmul_time_major", {"s": "s"}),
        ("lstm", {}),
    ],
)
def test_int8_propagates_through_operators_with_integer_kernels(name, expected):
    assert find_range_sources(CASES[name].build_graph()) == {"image": "image", "x": "x", **expected}


def test_float_layer_leaves_its_output_and_the_following_sum_in_float():
    assert set(find_range_sources(CASES["residual_block"].build_graph(), {"w"})) == {"image", "x"}


def test_logit_range_is_clipped_and_sigmoid_has_fixed_parameters():
    graph = CASES["channel_attention"].build_graph()
    sources = find_range_sources(graph)
    params = compute_activation_params(graph, sources, dict.fromkeys(sources, (-100, 100)))
    assert params["c"] == QuantizationParams.from_range(-8, 8)
    assert params["g"] == (1 / 256, 0)
    assert params["x"] == QuantizationParams.from_range(-100, 100)


@pytest.mark.parametrize(("activation", "fraction"), [("Relu", 0.5), ("HardSwish", 0)])
def test_int8_input_fraction_counts_convolutions_after_integer_kernels(activation, fraction):
    graph = Case(f"a = {activation}(x) y = Conv(a, w)", {"w": (8, 8, 1, 1)}).build_graph()
    assert compute_int8_input_fraction(graph) == fraction
