"""Small ONNX graphs with seeded weights, and one case for each lowering rule."""

from typing import NamedTuple

import numpy as np
import onnx.parser
from onnx import numpy_helper

from e2vts.compiler.graph.input_normalization import prepend_input_normalization
from e2vts.compiler.graph.layers import iter_layers
from e2vts.compiler.quantization.calibration import calibrate_activation_ranges
from e2vts.compiler.quantization.plan import QuantizationPlan, QuantizedWeights
from e2vts.compiler.quantization.propagation import compute_activation_params, find_range_sources

WEIGHT_BITS = 7  # x86 without VNNI multiplies these exactly.


def parse_graph(body, outputs="y", channels=4, **initializers):
    """Parse ONNX text that reads `image` (1, channels, H, W). A tuple is the shape of seeded weights."""
    declared = ", ".join(f"float[] {name}" for name in outputs.split())
    graph = onnx.parser.parse_graph(f"g (float[1, {channels}, H, W] image) => ({declared}) {{ {body} }}")
    rng = np.random.default_rng(0)
    for name, value in initializers.items():
        if isinstance(value, tuple):
            fan_in = np.prod(value[1:]) if len(value) == 4 else value[-1]
            value = (rng.standard_normal(value) / np.sqrt(fan_in)).astype(np.float32)
        graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return graph


def make_input(graph, height=16, width=24):
    rng = np.random.default_rng(height)
    tensor_type = graph.input[0].type.tensor_type
    if tensor_type.elem_type == onnx.TensorProto.UINT8:
        return rng.integers(0, 256, (1, height, width, 3), np.uint8)
    return rng.uniform(-2, 2, (1, tensor_type.shape.dim[1].dim_value, height, width)).astype(np.float32)


def build_plan(graph, mode, image):
    """`mode` is "float", "dynamic" (int8 weights) or "int8" (activations too, calibrated on `image`)."""
    if mode == "float":
        return QuantizationPlan()
    weights = {
        layer.name: QuantizedWeights.from_float(layer.weights, WEIGHT_BITS) for layer in iter_layers(graph)
    }
    sources = find_range_sources(graph) if mode == "int8" else {}
    ranges = calibrate_activation_ranges(graph, set(sources.values()), [image])
    return QuantizationPlan(weights, compute_activation_params(graph, sources, ranges))


class Case(NamedTuple):
    """Nodes from `x` to `y`. `x` is the 8-channel output of a convolution, so that it can be int8."""

    body: str
    initializers: dict = {}  # noqa: RUF012

    def build_graph(self):
        return parse_graph(f"x = Conv(image, first) {self.body}", first=(8, 4, 1, 1), **self.initializers)


class StemCase(NamedTuple):
    """A convolution and a ReLU on the uint8 image."""

    kernel: int
    stride: int
    padding: int
    mean: tuple = (128, 128, 128)
    std: tuple = (64, 64, 64)

    def build_graph(self):
        kernel, stride, padding = self[:3]
        attributes = f"kernel_shape={[kernel] * 2}, strides={[stride] * 2}, pads={[padding] * 4}"
        body = f"c = Conv<{attributes}>(image, w, b) y = Relu(c)"
        graph = parse_graph(body, channels=3, w=(8, 3, kernel, kernel), b=(8,))
        return prepend_input_normalization(graph, self.mean, self.std)


CONV = {"w": (8, 8, 3, 3), "b": (8,)}
SCALES = {"scales": np.float32([1, 1, 2, 2])}
LSTM = {"w": (2, 24, 8), "r": (2, 24, 6), "b": (2, 48), "shape": np.int64([0, 0, -1])}
TO_SEQUENCE = "m = ReduceMean<axes=[2], keepdims=0>(x) s = Transpose<perm=[2, 0, 1]>(m)"
JOIN_DIRECTIONS = "t = Transpose<perm=[0, 2, 1, 3]>(h) y = Reshape(t, shape)"


def make_resize_case(mode, coordinates, nearest_mode="floor"):
    attributes = (
        f'mode="{mode}", coordinate_transformation_mode="{coordinates}", nearest_mode="{nearest_mode}"'
    )
    return Case(f'y = Resize<{attributes}>(x, "", scales)', SCALES)


def make_lstm_case(attributes="", inputs="s, w, r, b"):
    lstm = f'h = LSTM<hidden_size=6, direction="bidirectional"{attributes}>({inputs})'
    return Case(f"{TO_SEQUENCE} {lstm} {JOIN_DIRECTIONS}", LSTM)


CASES = {
    "conv": Case("y = Conv<pads=[1, 1, 1, 1]>(x, w, b)", CONV),
    "conv_without_padding_or_bias": Case("y = Conv(x, w)", {"w": (5, 8, 2, 2)}),
    "conv_relu": Case("c = Conv<pads=[1, 1, 1, 1]>(x, w, b) y = Relu(c)", CONV),
    "conv_stride_2": Case("y = Conv<pads=[1, 1, 1, 1], strides=[2, 2]>(x, w, b)", CONV),
    "conv_stride_2_1": Case("y = Conv<pads=[1, 1, 1, 1], strides=[2, 1]>(x, w, b)", CONV),
    "conv_asymmetric_padding": Case("y = Conv<pads=[0, 1, 2, 0]>(x, w, b)", CONV),
    "stem_7x7": StemCase(7, 2, 3),
    "stem_6x6_stride_4": StemCase(6, 4, 1),
    "stem_per_channel_normalization": StemCase(3, 1, 1, (103.5, 116.3, 123.7), (57.4, 57.1, 58.4)),
    "residual_block": Case("c = Conv<pads=[1, 1, 1, 1]>(x, w, b) a = Add(c, x) y = Relu(a)", CONV),
    "residual_block_stride_2_1": Case(
        "c = Conv<pads=[1, 1, 1, 1], strides=[2, 1]>(x, w, b) s = Conv<strides=[2, 1]>(x, v)"
        " a = Add(c, s) y = Relu(a)",
        CONV | {"v": (8, 8, 1, 1)},
    ),
    "sub": Case("c = Conv<pads=[1, 1, 1, 1]>(x, w, b) y = Sub(c, x)", CONV),
    "mul_by_scalar": Case("y = Mul(x, k)", {"k": np.float32(-3)}),
    "channel_attention": Case(
        "p = GlobalAveragePool(x) c = Conv(p, w) g = Sigmoid(c) y = Mul(x, g)", {"w": (8, 8, 1, 1)}
    ),
    "relu_of_shared_tensor": Case("r = Relu(x) y = Add(r, x)"),
    "leaky_relu": Case("y = LeakyRelu<alpha=0.1>(x)"),
    "leaky_relu_default_slope": Case("y = LeakyRelu(x)"),
    "sigmoid": Case("y = Sigmoid(x)"),
    "exp": Case("y = Exp(x)"),
    "max_pool": Case("y = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(x)"),
    "max_pool_default_stride": Case("y = MaxPool<kernel_shape=[2, 1]>(x)"),
    "max_pool_padded": Case("y = MaxPool<kernel_shape=[2, 2], strides=[2, 1], pads=[0, 1, 0, 1]>(x)"),
    "average_pool": Case("y = AveragePool<kernel_shape=[2, 2], strides=[2, 2]>(x)"),
    "average_pool_padded": Case(
        "y = AveragePool<kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad=1>(x)"
    ),
    "mean_over_rows": Case("y = ReduceMean<axes=[2]>(x)"),
    "concat": Case("c = Conv<pads=[1, 1, 1, 1]>(x, w, b) r = Relu(c) y = Concat<axis=1>(x, r)", CONV),
    "resize_nearest": make_resize_case("nearest", "asymmetric"),
    "resize_bilinear": make_resize_case("linear", "half_pixel"),
    "resize_bilinear_aligned_corners": make_resize_case("linear", "align_corners"),
    "transpose": Case("y = Transpose<perm=[0, 3, 2, 1]>(x)"),
    "matmul_time_major": Case(f"{TO_SEQUENCE} p = MatMul(s, w) y = Add(p, b)", {"w": (8, 5), "b": (5,)}),
    "matmul_batch_major": Case(
        "m = ReduceMean<axes=[2], keepdims=0>(x) s = Transpose<perm=[0, 2, 1]>(m) y = MatMul(s, w)",
        {"w": (8, 5)},
    ),
    "lstm": make_lstm_case(),
    "lstm_without_bias": make_lstm_case(inputs="s, w, r"),
}
"""Graphs that every backend must lower."""

ONNX_ONLY_CASES = {
    "no rule for Softmax": Case("y = Softmax<axis=1>(x)"),
    "group=2": Case("y = Conv<group=2>(x, w)", {"w": (8, 4, 3, 3)}),
    "dilations=[2, 2]": Case("y = Conv<dilations=[2, 2]>(x, w, b)", CONV),
    "auto_pad": Case('y = Conv<auto_pad="SAME_UPPER">(x, w, b)', CONV),
    "ceil_mode=1": Case("y = MaxPool<kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1>(x)"),
    "exceed half of the kernel": Case("y = MaxPool<kernel_shape=[3, 3], pads=[2, 2, 2, 2]>(x)"),
    "count_include_pad=0": Case("y = AveragePool<kernel_shape=[3, 3], pads=[1, 1, 1, 1]>(x)"),
    "axes=[3] and keepdims=0": Case("y = ReduceMean<axes=[3], keepdims=0>(x)"),
    "constant of shape (1, 8, 1, 1)": Case("y = Mul(x, k)", {"k": (1, 8, 1, 1)}),
    "constant scales [1, 1, 2, 2]": Case('y = Resize(x, "", k)', {"k": np.float32([1, 1, 4, 4])}),
    "mode=linear and coordinate_transformation_mode=asymmetric": make_resize_case("linear", "asymmetric"),
    "mode=nearest and coordinate_transformation_mode=half_pixel": make_resize_case("nearest", "half_pixel"),
    "not the output of a bidirectional LSTM": Case("y = Reshape(x, shape)", {"shape": np.int64([1, 8, -1])}),
    "not of rank 3": Case("t = Transpose<perm=[0, 2, 3, 1]>(x) y = MatMul(t, w)", {"w": (8, 5)}),
    "a single direction": Case(
        f"{TO_SEQUENCE} y = LSTM<hidden_size=6>(s, w, r)", {"w": (1, 24, 8), "r": (1, 24, 6)}
    ),
    "not concatenated": Case(
        f'{TO_SEQUENCE} y = LSTM<hidden_size=6, direction="bidirectional">(s, w, r, b)', LSTM
    ),
    "clip=0.5": make_lstm_case(", clip=0.5"),
}
"""Graphs that TFLite lowering must refuse, by a part of the error message."""
