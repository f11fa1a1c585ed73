import onnx
import onnxruntime
import pytest
from support.graphs import CASES, build_plan, make_input

from e2vts.compiler.backends.base import lower_graph


def lower_case(name, mode):
    graph = CASES[name].build_graph()
    image = make_input(graph)
    return lower_graph(graph, build_plan(graph, mode, image), "onnx", image)[0]


def list_optimized_operators(file, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    return [node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node]


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("conv_relu", "QLinearConv"),
        ("stem_7x7", "QLinearConv"),
        ("stem_6x6_stride_4", "QLinearConv"),
        ("residual_block_stride_2_1", "QLinearAdd"),
        ("concat", "QLinearConcat"),
        ("channel_attention", "QLinearMul"),
        ("matmul_time_major", "MatMulIntegerToFloat"),
        ("lstm", "DynamicQuantizeLSTM"),
    ],
)
def test_runtime_fuses_the_int8_graph_into_integer_kernels(name, kernel, tmp_path):
    operators = list_optimized_operators(lower_case(name, "int8"), tmp_path)
    assert kernel in operators
    assert not {"Conv", "FusedConv", "Relu", "MatMul", "LSTM"} & set(operators)


def test_dynamic_convolution_weights_are_widened_once_at_load_time(tmp_path):
    assert list_optimized_operators(lower_case("conv", "dynamic"), tmp_path) == ["Conv", "Conv"]


@pytest.mark.parametrize(("mode", "strides"), [("int8", [2, 1]), ("float", [2, 2])])
def test_7x7_stem_is_packed_only_in_int8(mode, strides):
    nodes = onnx.load_from_string(lower_case("stem_7x7", mode)).graph.node
    (conv,) = (node for node in nodes if node.op_type == "Conv")
    assert onnx.helper.get_node_attr_value(conv, "strides") == strides


@pytest.mark.parametrize(
    ("name", "mode", "has_resize"),
    [("resize_nearest", "int8", False), ("resize_nearest", "float", True), ("resize_bilinear", "int8", True)],
)
def test_only_int8_nearest_upsampling_becomes_block_copies(name, mode, has_resize):
    nodes = onnx.load_from_string(lower_case(name, mode)).graph.node
    assert any(node.op_type == "Resize" for node in nodes) == has_resize
