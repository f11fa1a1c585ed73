"""Counting the work of each node of a graph, in the units that a core's cost table prices.

A unit's name is `PRECISION.KIND.QUANTITY`, such as `int8.deep_conv.macs`. The precision is `int8`,
`dynamic` (int8 weights, float activations) or `float`. Kinds separate the kernels of the backends.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from onnx import GraphProto, NodeProto

from ..graph.editing import get_attributes, get_initializers
from ..graph.input_normalization import NORMALIZED_PIXELS
from ..graph.patterns import find_fused_outputs, is_pixel_repetition
from ..graph.session import Shapes

_MAX_STEM_CHANNELS = 4
# ONNX Runtime's direct int8 kernel needs this many input channels, and multiples of `_CHANNEL_TILE`.
_MIN_DEEP_CHANNELS = 64
_CHANNEL_TILE = 8
_KINDS = {
    **dict.fromkeys(
        ("Cast", "Constant", "Flatten", "Identity", "Reshape", "Shape", "Squeeze", "Unsqueeze"), "view"
    ),
    **dict.fromkeys(("Concat", "Expand", "Gather", "Pad", "Slice", "Split"), "copy"),
    **dict.fromkeys(("Erf", "Exp", "LogSoftmax", "Sigmoid", "Softmax", "Tanh"), "transcendental"),
    **dict.fromkeys(
        ("GlobalAveragePool", "GlobalMaxPool", "ReduceMax", "ReduceMean", "ReduceSum"), "reduction"
    ),
    **dict.fromkeys(("Clip", "LeakyRelu", "Relu"), "clamp"),
    "AveragePool": "average_pool",
    "DequantizeLinear": "pixels",
    "MaxPool": "max_pool",
    "Resize": "interpolation",
    "Transpose": "transpose",
}
"""Any other operator without weights is priced as `arithmetic`."""


class Precisions(NamedTuple):
    """The names of a graph's 8-bit tensors."""

    weights: Collection[str] = ()
    activations: Collection[str] = ()


def count_node_work(graph: GraphProto, precisions: Precisions, shapes: Shapes) -> list[Counter[str]]:
    """Return the units of work of each of `graph.node`, for tensors of `shapes`."""
    initializers = get_initializers(graph)
    fused_outputs = find_fused_outputs(graph)
    fused_relus = set()
    float_outputs = set()
    work = []
    for node in graph.node:
        output = fused_outputs[node.output[0]]
        if node.output[0] in fused_relus or node.output[0] == NORMALIZED_PIXELS:
            work.append(Counter[str]())
            continue
        if node.op_type == "Conv" or output in precisions.activations:
            fused_relus.add(output)
        precision = _find_precision(node, output, precisions)
        kind, quantities = _count_quantities(node, shapes)
        if is_pixel_repetition(node, initializers):
            kind = "repetition"
        counts = Counter({f"{precision}.{kind}.{name}": count for name, count in quantities.items()})
        counts["nodes"] = kind != "view"
        if precision != "int8":
            float_outputs.add(output)
            converted = {name for name in (*node.input, output) if name in precisions.activations}
            counts["conversions"] = sum(
                math.prod(shapes[name]) for name in converted if name == output or name not in float_outputs
            )
        work.append(+counts)
    return work


def count_reshape_work(work: Mapping[str, int]) -> Counter[str]:
    """Return what a change of the input's shape adds to `work`: LiteRT rebuilds a pointer for each tap."""
    tap_counts = (count for unit, count in work.items() if unit.endswith(".taps") and "pointwise" not in unit)
    return Counter({"reshaped_taps": sum(tap_counts)})


def _find_precision(node: NodeProto, output: str, precisions: Precisions) -> str:
    has_int8_input = bool(node.input) and node.input[0] in precisions.activations
    if len(node.input) > 1 and node.input[1] in precisions.weights:
        return "int8" if has_int8_input and node.op_type != "LSTM" else "dynamic"
    if node.op_type == "DequantizeLinear":
        return "int8" if NORMALIZED_PIXELS in precisions.activations else "float"
    is_layer = node.op_type in ("Conv", "ConvTranspose", "Gemm", "LSTM", "MatMul")
    return "int8" if has_int8_input and output in precisions.activations and not is_layer else "float"


def _count_quantities(node: NodeProto, shapes: Shapes) -> tuple[str, dict[str, int]]:
    """Return the node's kind, and its quantities by name."""
    if node.op_type == "Conv":
        return _count_conv(node, shapes)
    output_count = math.prod(shapes.get(node.output[0], ()))
    input_shape = shapes.get(node.input[0], ()) if node.input else ()
    if node.op_type == "ConvTranspose":
        weights = shapes[node.input[1]]
        products = math.prod(input_shape[2:]) * math.prod(weights[1:])
        return "pointwise_conv", {
            "macs": products * weights[0],
            "tiled_macs": products * weights[0],
            "outputs": products,
        }
    if node.op_type in ("Gemm", "MatMul"):
        return "matmul", {"macs": output_count * input_shape[-1], "outputs": output_count}
    if node.op_type in ("GRU", "LSTM"):
        input_macs, recurrent_macs = (input_shape[0] * math.prod(shapes[name]) for name in node.input[1:3])
        return "lstm", {"input_macs": input_macs, "recurrent_macs": recurrent_macs, "outputs": output_count}
    kind = _KINDS.get(node.op_type, "arithmetic")
    if kind == "view":
        return kind, {}
    if kind.endswith("_pool"):
        return kind, {"elements": output_count * math.prod(get_attributes(node)["kernel_shape"])}
    return kind, {"elements": math.prod(input_shape) if kind == "reduction" else output_count}


def _count_conv(node: NodeProto, shapes: Shapes) -> tuple[str, dict[str, int]]:
    attributes = get_attributes(node)
    filter_count, channel_count, *kernel = shapes[node.input[1]]
    tap_count = math.prod(kernel)
    pixel_count = math.prod(shapes[node.output[0]]) // filter_count
    group_count = attributes.get("group", 1)
    if group_count > 1 and channel_count == 1:
        output_count = pixel_count * _round_up(filter_count, _CHANNEL_TILE)
        return "depthwise_conv", {"macs": output_count * tap_count, "outputs": output_count}
    is_aligned = channel_count % _CHANNEL_TILE == filter_count % _CHANNEL_TILE == 0
    if channel_count <= _MAX_STEM_CHANNELS and group_count == 1:
        is_packed = kernel == [7, 7] and attributes.get("strides") == [2, 2]  # See `onnx_rewrites`.
        kind = "packed_stem" if is_packed else "stem"
    elif tap_count == 1:
        kind = "pointwise_conv"
    else:
        kind = "deep_conv" if channel_count >= _MIN_DEEP_CHANNELS and is_aligned else "shallow_conv"
    output_count = pixel_count * _round_up(filter_count, _CHANNEL_TILE)
    wide_output_count = pixel_count * _round_up(filter_count, 2 * _CHANNEL_TILE)
    # Kernels compute whole tiles, whose sizes depend on the backend and the core. The fit mixes these two.
    return kind, {
        "macs": output_count * _round_up(tap_count * channel_count, _CHANNEL_TILE),
        "tiled_macs": wide_output_count * tap_count * _round_up(channel_count, 4),
        "outputs": output_count,
        "inputs": pixel_count * tap_count * channel_count * group_count,
        "taps": pixel_count * tap_count * group_count,
    }


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
