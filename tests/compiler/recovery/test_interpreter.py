import numpy as np
import pytest
import torch
from support.graphs import CASES, ONNX_ONLY_CASES, Case, make_input

from e2vts.compiler.graph.canonicalization import normalize_graph
from e2vts.compiler.graph.session import create_session
from e2vts.compiler.recovery.interpreter import GraphInterpreter

OTHER_CASES = {
    **{op_type: Case(f"y = {op_type}(x)") for op_type in ("Abs", "Erf", "HardSigmoid", "HardSwish", "Neg")},
    **{op_type: Case(f"y = {op_type}(x)") for op_type in ("LogSoftmax", "Softplus", "Tanh", "Flatten")},
    "same_lower": Case('y = Conv<auto_pad="SAME_LOWER">(x, w)', {"w": (3, 8, 2, 4)}),
    "same_upper": Case('y = MaxPool<auto_pad="SAME_UPPER", kernel_shape=[2, 2]>(x)'),
    "same_padding_with_stride": Case(
        'y = Conv<auto_pad="SAME_UPPER", strides=[2, 2]>(x, w)', {"w": (3, 8, 3, 3)}
    ),
    "clip": Case('y = Clip(x, "", k)', {"k": np.float32(0.5)}),
    "conv_transpose": Case("y = ConvTranspose<strides=[2, 2]>(x, w)", {"w": (8, 3, 2, 2)}),
    "gather": Case("y = Gather<axis=2>(x, k)", {"k": np.int64([3, -1])}),
    "layer_norm": Case("t = Transpose<perm=[0, 2, 3, 1]>(x) y = LayerNormalization(t, k, k)", {"k": (8,)}),
    "pad": Case("y = Pad(x, k)", {"k": np.int64([0, 0, 1, 2, 0, 0, 3, 0])}),
    "slice": Case("y = Slice(x, a, b, a)", {"a": np.int64([1, 2]), "b": np.int64([5, -1])}),
    "unsqueeze": Case("u = Unsqueeze(x, a) y = Squeeze(u, b)", {"a": np.int64([-1, 1]), "b": np.int64([1])}),
}
FALLBACKS = {
    "same_padding_with_stride": ["Conv"],
    "clip=0.5": ["LSTM"],
    "mode=linear and coordinate_transformation_mode=asymmetric": ["Resize"],
    "mode=nearest and coordinate_transformation_mode=half_pixel": ["Resize"],
    "constant scales [1, 1, 2, 2]": ["Resize"],
}


def assert_batch_matches_onnx_runtime(graph, example, image):
    interpreter = GraphInterpreter(normalize_graph(graph, example), example)
    images = [np.roll(image, shift, 2) for shift in range(3)]
    (actual,) = interpreter.run_batch(torch.from_numpy(np.concatenate(images)), {}, {})[0].values()
    run_graph = create_session(graph)
    expected = np.concatenate([value for image in images for value in run_graph({"image": image}).values()])
    np.testing.assert_allclose(actual, expected, atol=2e-5, rtol=1e-4)
    return interpreter


@pytest.mark.parametrize("name", CASES | ONNX_ONLY_CASES | OTHER_CASES)
def test_operator_matches_onnx_runtime(name):
    graph = (CASES | ONNX_ONLY_CASES | OTHER_CASES)[name].build_graph()
    interpreter = assert_batch_matches_onnx_runtime(graph, make_input(graph), make_input(graph, 8, 40))
    assert interpreter.nondifferentiable_ops == FALLBACKS.get(name, [])


def test_network_exported_for_one_example_runs_whole_batches(foreign_model):
    examples = (foreign_model.make_example_input(large) for large in (False, True))
    interpreter = assert_batch_matches_onnx_runtime(foreign_model.graph, *examples)
    assert interpreter.supports_batches and not interpreter.nondifferentiable_ops


def test_graph_that_mixes_examples_runs_them_one_at_a_time():
    graph = Case("m = ReduceMean(x) y = Sub(x, m)").build_graph()
    images = torch.from_numpy(np.concatenate([make_input(graph), make_input(graph) + 1]))
    interpreter = GraphInterpreter(graph, make_input(graph))
    assert interpreter.run_batch(images, {}, {})[0]["y"].mean((1, 2, 3)).abs().max() < 1e-5
