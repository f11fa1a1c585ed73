"""What every backend must do."""

from dataclasses import replace

import numpy as np
import pytest
from support.graphs import CASES, CONV, ONNX_ONLY_CASES, build_plan, make_input, parse_graph

from e2vts.compiler.backends import BACKEND_MODULES
from e2vts.compiler.backends.base import lower_graph
from e2vts.compiler.compression.dct import build_dct_basis, encode_weights
from e2vts.compiler.graph.session import create_session
from e2vts.runtime.backends import BACKENDS, BackendSettings, load_model
from e2vts.runtime.coded_model import MAGIC, decode_model

# The largest error of any element, as a fraction of the output's range.
TOLERANCES = {"float": 1e-5, "dynamic": 0.03, "int8": 0.03}
SUPPORTED = [(backend, name) for backend in BACKEND_MODULES for name in CASES]


def assert_close(actual, expected, tolerance):
    assert actual.shape == expected.shape and actual.dtype == expected.dtype
    assert np.abs(actual - expected).max() <= tolerance * np.ptp(np.append(expected, 0))


def run_file(backend, file, inputs):
    return load_model(backend, decode_model(file), BackendSettings())(inputs)


def test_every_backend_has_a_runtime_loader():
    assert tuple(BACKEND_MODULES) == BACKENDS


@pytest.mark.parametrize("mode", TOLERANCES)
@pytest.mark.parametrize(("backend", "name"), [*SUPPORTED, *(("onnx", name) for name in ONNX_ONLY_CASES)])
def test_lowered_model_matches_the_float_graph_at_another_input_size(backend, name, mode):
    graph = (CASES | ONNX_ONLY_CASES)[name].build_graph()
    image = make_input(graph, 8, 40)
    (file,) = lower_graph(graph, build_plan(graph, mode, image), backend, make_input(graph))
    expected = create_session(graph)({"image": image})["y"]
    assert_close(run_file(backend, file, {"image": image})["y"], expected, TOLERANCES[mode])


@pytest.mark.parametrize("backend", BACKEND_MODULES)
@pytest.mark.parametrize("name", ["conv_relu", "stem_7x7", "stem_6x6_stride_4", "residual_block", "concat"])
def test_int8_output_lies_on_its_quantization_grid(backend, name):
    graph = CASES[name].build_graph()
    image = make_input(graph)
    plan = build_plan(graph, "int8", image)
    (file,) = lower_graph(graph, plan, backend, image)
    levels = run_file(backend, file, {"image": image})["y"] / plan.activations["y"].scale
    np.testing.assert_allclose(levels, np.rint(levels), atol=1e-3)


@pytest.mark.parametrize("backend", BACKEND_MODULES)
@pytest.mark.parametrize("mode", TOLERANCES)
def test_relu_is_not_fused_when_its_input_is_an_output(backend, mode):
    graph = parse_graph("x = Conv(image, w) y = Relu(x)", "x y", w=(8, 4, 3, 3))
    image = make_input(graph)
    (file,) = lower_graph(graph, build_plan(graph, mode, image), backend, image)
    outputs = run_file(backend, file, {"image": image})
    for name, expected in create_session(graph)({"image": image}).items():
        assert_close(outputs[name], expected, TOLERANCES[mode])


@pytest.mark.parametrize("backend", BACKEND_MODULES)
@pytest.mark.parametrize("mode", ["float", "int8"])
def test_early_exit_gives_a_head_and_a_tail_joined_by_nhwc_tensors(backend, mode):
    body = "x = Conv(image, first) evidence = GlobalAveragePool(x) y = Conv(x, w, b)"
    graph = parse_graph(body, "y evidence", first=(8, 4, 1, 1), **CONV)
    image = make_input(graph)
    head, tail = lower_graph(graph, build_plan(graph, mode, image), backend, image)
    carried = run_file(backend, head, {"image": image})
    assert carried.pop("evidence").shape == (1, 8, 1, 1)
    assert carried["carried:x"].shape == (1, 16, 24, 8)
    assert carried["carried:x"].itemsize == (1 if mode == "int8" else 4)
    expected = create_session(graph)({"image": image})["y"]
    assert_close(run_file(backend, tail, carried)["y"], expected, TOLERANCES[mode])


@pytest.mark.parametrize("backend", BACKEND_MODULES)
@pytest.mark.parametrize(("name", "block_side"), [("conv", 3), ("matmul_time_major", 1), ("lstm", 1)])
def test_coded_file_decodes_to_the_plain_file(backend, name, block_side):
    graph = CASES[name].build_graph()
    image = make_input(graph)
    plan = build_plan(graph, "int8", image)
    weights = plan.weights["w"]
    coded = encode_weights(weights.values, build_dct_basis(block_side, block_side), np.full(block_side**2, 3))
    weights = replace(weights, values=coded.decode().reshape(weights.values.shape))
    (plain_file,), (coded_file,) = (
        lower_graph(graph, replace(plan, weights=plan.weights | {"w": variant}), backend, image)
        for variant in (weights, replace(weights, coded=coded))
    )
    assert coded_file.startswith(MAGIC)
    assert decode_model(coded_file) == plain_file


@pytest.mark.parametrize("backend", BACKEND_MODULES)
def test_bias_correction_shifts_the_output(backend):
    graph = CASES["conv"].build_graph()
    image = make_input(graph)
    plan = build_plan(graph, "dynamic", image)
    plain, shifted = (
        run_file(backend, *lower_graph(graph, variant, backend, image), {"image": image})["y"]
        for variant in (plan, replace(plan, bias_corrections={"w": np.arange(8.0)}))
    )
    np.testing.assert_allclose((shifted - plain).mean((0, 2, 3)), np.arange(8), atol=1e-4)
