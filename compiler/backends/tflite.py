"""The LiteRT backend: one rule for each supported ONNX operator. Feature maps are NHWC, as its kernels need.

An operator's `version` is the lowest that has the types and options in use.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ai_edge_litert import schema_py_generated as schema
from onnx import GraphProto, NodeProto, TensorProto

from e2vts.runtime.backends import Tensors
from e2vts.runtime.errors import E2vtsError

from ..graph.editing import TO_NCHW, TO_NHWC, get_attributes
from ..graph.patterns import is_2x_upsampling, is_pixel_repetition
from ..graph.split import CARRIED_PREFIX
from ..quantization.plan import QuantizationParams, QuantizationPlan
from .base import LoweringResult, WeightLayout
from .tflite_builder import TfliteTensor
from .tflite_context import TfliteContext, reject_node
from .tflite_sequence import lower_lstm, lower_matmul

_UNARY_OPERATORS = {"Exp": "EXP", "LeakyRelu": "LEAKY_RELU", "Relu": "RELU", "Sigmoid": "LOGISTIC"}
_DEFAULT_LEAKY_SLOPE = 0.01  # From the ONNX specification.
_WINDOW_DEFAULTS = {"auto_pad": b"NOTSET", "ceil_mode": 0, "dilations": [1, 1], "group": 1}
"""The only supported values of these attributes of convolutions and pools."""


def lower_part(graph: GraphProto, plan: QuantizationPlan, example: Tensors) -> LoweringResult:
    """Implements `Backend.lower_part`."""
    if unknown := {node.op_type for node in graph.node} - _RULES.keys():
        raise E2vtsError(f"TFLite lowering has no rule for {', '.join(sorted(unknown))}; use --backend onnx")
    context = TfliteContext(graph, plan, example)

    def get_boundary_params(name: str) -> QuantizationParams | None:
        return plan.activations.get(name) if name.startswith(CARRIED_PREFIX) else None

    inputs = {}
    for tensor in graph.input:
        shape = context.shapes[tensor.name]
        if tensor.type.tensor_type.elem_type == TensorProto.UINT8:
            (dequantize,) = context.consumers[tensor.name]
            params = QuantizationParams(*(context.initializers[name].item() for name in dequantize.input[1:]))
            inputs[tensor.name] = context.builder.add_activation(shape, params, "uint8")
        else:
            inputs[tensor.name] = context.builder.add_activation(shape, get_boundary_params(tensor.name))
    context.tensors |= inputs
    for node in graph.node:
        if node.output[0] not in context.tensors:  # Otherwise an earlier rule fused this node.
            _RULES[node.op_type](context, node)
    outputs = {
        tensor.name: context.convert_tensor(tensor.name, get_boundary_params(tensor.name), is_nhwc=False)
        for tensor in graph.output
    }
    return LoweringResult(context.builder.serialize_model(inputs, outputs), context.layouts)


def _get_window_attributes(node: NodeProto) -> Mapping[str, Any]:
    attributes = {"pads": [0] * 4, "strides": [1, 1]} | get_attributes(node)
    for key, supported_value in _WINDOW_DEFAULTS.items():
        if attributes.get(key, supported_value) != supported_value:
            reject_node(node, f"{key}={attributes[key]}")
    return attributes


def _add_padding(
    context: TfliteContext, features: TfliteTensor, pads: Sequence[int], mirror: bool = False
) -> TfliteTensor:
    """`pads` is (top, left, bottom, right). The new values are zeros, or with `mirror` reflections."""
    if not any(pads):
        return features
    builder = context.builder
    amounts = [(0, 0), (pads[0], pads[2]), (pads[1], pads[3]), (0, 0)]
    shape = [side + sum(amount) for side, amount in zip(features.shape, amounts, strict=True)]
    output = builder.add_activation(shape, features.params)
    options = schema.MirrorPadOptionsT(schema.MirrorPadMode.SYMMETRIC) if mirror else None
    inputs = [features, builder.add_integers(amounts)]
    return builder.add_operator("MIRROR_PAD" if mirror else "PAD", inputs, output, options, version=2)


def _lower_dequantize(context: TfliteContext, node: NodeProto) -> None:
    """Shift the uint8 image to int8. It becomes float only if a consumer needs that."""
    pixels = context.tensors.get(node.input[0])
    if pixels is None:
        reject_node(node, "a constant input")
    output = context.add_output(node.output[0], pixels.params, is_nhwc=False)
    context.builder.add_operator("QUANTIZE", [pixels], output)


def _lower_transpose(context: TfliteContext, node: NodeProto) -> None:
    """A change between NCHW and NHWC emits nothing."""
    source = node.input[0]
    name = node.output[0]
    permutation = tuple(get_attributes(node).get("perm", reversed(range(len(context.shapes[name])))))
    if source in context.nhwc_names and permutation == TO_NHWC:
        context.tensors[name] = context.tensors[source]
    elif source not in context.nhwc_names and permutation == TO_NCHW:
        context.tensors[name] = context.tensors[source]
        context.nhwc_names.add(name)
    else:
        tensor = context.convert_tensor(source, None, is_nhwc=False)
        context.tensors[name] = context.add_transpose(tensor, permutation)


def _lower_conv(context: TfliteContext, node: NodeProto) -> None:
    plan = context.plan
    builder = context.builder
    name = node.input[1]
    is_int8 = plan.is_static(node)
    features = context.convert_feature_map(node, is_int8)
    attributes = _get_window_attributes(node)
    if name not in context.initializers:
        reject_node(node, "computed weights")
    shape = context.initializers[name].shape
    pads = attributes["pads"]
    row_stride, column_stride = attributes["strides"]
    # With a stride, TFLite's SAME pads asymmetrically.
    is_same = row_stride == column_stride == 1 and pads == [(side - 1) / 2 for side in shape[2:]] * 2
    if not is_same:
        features = _add_padding(context, features, pads)
    if name in plan.weights:
        weights = context.add_weights(WeightLayout(name, shape, TO_NHWC), plan.weights[name].scales)
    else:
        weights = builder.add_constant(context.initializers[name].transpose(TO_NHWC))
    output, activation = context.add_fused_output(node, is_int8, is_nhwc=True)
    if is_int8:
        bias = builder.add_constant(*plan.quantize_bias(node, context.initializers))
    else:
        bias = builder.add_constant(plan.compute_bias(node, context.initializers))
    padding = schema.Padding.SAME if is_same else schema.Padding.VALID
    options = schema.Conv2DOptionsT(padding, column_stride, row_stride, activation)
    builder.add_operator("CONV_2D", [features, weights, bias], output, options, version=3 if is_int8 else 5)


def _lower_pool(context: TfliteContext, node: NodeProto) -> None:
    features = context.convert_feature_map(node, context.is_int8(node.input[0], node.output[0]))
    attributes = _get_window_attributes(node)
    is_max = node.op_type == "MaxPool"
    pads = attributes["pads"]
    height, width = attributes["kernel_shape"]
    if is_max and (2 * max(pads[::2]) > height or 2 * max(pads[1::2]) > width):
        reject_node(node, f"pads={pads}, which exceed half of the kernel")
    if not is_max and any(pads) and not attributes.get("count_include_pad"):
        reject_node(node, f"pads={pads} and count_include_pad=0")
    # Reflected values never change a maximum, whereas zeros would after a leaky ReLU.
    features = _add_padding(context, features, pads, mirror=is_max)
    row_stride, column_stride = attributes["strides"]
    options = schema.Pool2DOptionsT(schema.Padding.VALID, column_stride, row_stride, width, height)
    output = context.add_output(node.output[0], features.params, is_nhwc=True)
    op_type = "MAX_POOL_2D" if is_max else "AVERAGE_POOL_2D"
    context.builder.add_operator(op_type, [features], output, options, version=2)


def _lower_mean(context: TfliteContext, node: NodeProto) -> None:
    builder = context.builder
    attributes = get_attributes(node)
    name = node.output[0]
    keeps_dims = bool(attributes.get("keepdims", 1))
    is_int8 = keeps_dims and context.is_int8(node.input[0], name)
    features = context.convert_feature_map(node, is_int8)
    onnx_axes = attributes.get("axes", range(4)) if node.op_type == "ReduceMean" else (2, 3)
    axes = [TO_NCHW[axis] for axis in onnx_axes]
    inputs = [features, builder.add_integers(axes)]
    options = schema.ReducerOptionsT(keeps_dims)
    if keeps_dims:
        output = context.add_output(name, context.get_params(name, is_int8), is_nhwc=True)
        builder.add_operator("MEAN", inputs, output, options, version=2)
    elif axes == [1]:  # The mean over rows, which turns a recognizer's feature map into a sequence.
        batch_size, channel_count, width = context.shapes[name]
        output = builder.add_activation((batch_size, width, channel_count))
        builder.add_operator("MEAN", inputs, output, options)
        context.tensors[name] = context.add_transpose(output, (0, 2, 1))
    else:
        reject_node(node, f"axes={list(onnx_axes)} and keepdims=0")


def _lower_unary(context: TfliteContext, node: NodeProto) -> None:
    source = node.input[0]
    name = node.output[0]
    is_int8 = context.is_int8(source, name) and node.op_type != "Exp"
    is_nhwc = source in context.nhwc_names
    options = None
    if node.op_type == "LeakyRelu":
        options = schema.LeakyReluOptionsT(get_attributes(node).get("alpha", _DEFAULT_LEAKY_SLOPE))
    tensor = context.convert_tensor(source, context.get_params(source, is_int8), is_nhwc)
    output = context.add_output(name, context.get_params(name, is_int8), is_nhwc)
    op_type = _UNARY_OPERATORS[node.op_type]
    context.builder.add_operator(op_type, [tensor], output, options, version=2 if is_int8 else 1)


def _lower_arithmetic(context: TfliteContext, node: NodeProto) -> None:
    is_int8 = context.is_int8(*node.input, context.fused_outputs[node.output[0]])
    is_nhwc = not context.nhwc_names.isdisjoint(node.input)
    for name in node.input if is_nhwc else ():
        if name in context.initializers and context.initializers[name].size > 1:
            reject_node(node, f"a feature map and a constant of shape {context.initializers[name].shape}")
        if len(context.shapes.get(name, TO_NHWC)) != 4:
            reject_node(node, f"a feature map and a tensor of shape {context.shapes[name]}")
    inputs = [context.convert_tensor(name, context.get_params(name, is_int8), is_nhwc) for name in node.input]
    output, activation = context.add_fused_output(node, is_int8, is_nhwc)
    options = getattr(schema, f"{node.op_type}OptionsT")(activation)
    context.builder.add_operator(node.op_type.upper(), inputs, output, options, version=2 if is_int8 else 1)


def _lower_concat(context: TfliteContext, node: NodeProto) -> None:
    """The kernel cannot rescale, so inputs are first requantized to the output's parameters."""
    if any(len(context.shapes.get(name, ())) != 4 for name in node.input):
        reject_node(node, "an input that is not a computed tensor of rank 4")
    params = context.plan.activations.get(node.output[0]) if context.is_int8(*node.input) else None
    inputs = [context.convert_tensor(name, params, is_nhwc=True) for name in node.input]
    options = schema.ConcatenationOptionsT(TO_NCHW[get_attributes(node)["axis"]])
    output = context.add_output(node.output[0], params, is_nhwc=True)
    context.builder.add_operator("CONCATENATION", inputs, output, options, version=2)


def _lower_resize(context: TfliteContext, node: NodeProto) -> None:
    builder = context.builder
    if not is_2x_upsampling(node, context.initializers):
        reject_node(node, "a size other than the constant scales [1, 1, 2, 2]")
    features = context.convert_feature_map(node, context.is_int8(node.input[0], node.output[0]))
    output = context.add_output(node.output[0], features.params, is_nhwc=True)
    if is_pixel_repetition(node, context.initializers):
        # Unlike a resize, these take no size, so XNNPACK can run them at any input shape.
        copies = builder.add_activation((*features.shape[:3], 4 * features.shape[3]), features.params)
        builder.add_operator(
            "CONCATENATION", [features] * 4, copies, schema.ConcatenationOptionsT(3), version=2
        )
        builder.add_operator("DEPTH_TO_SPACE", [copies], output, schema.DepthToSpaceOptionsT(2), version=2)
        return
    attributes = get_attributes(node)
    mode = attributes.get("mode", b"nearest").decode()
    coordinates = attributes.get("coordinate_transformation_mode", b"half_pixel").decode()
    if mode != "linear" or coordinates not in ("align_corners", "half_pixel", "pytorch_half_pixel"):
        reject_node(node, f"mode={mode} and coordinate_transformation_mode={coordinates}")
    shape, input_size, output_size = (builder.add_activation([length], None, "int32") for length in (4, 2, 2))
    builder.add_operator("SHAPE", [features], shape, schema.ShapeOptionsT(schema.TensorType.INT32))
    builder.add_operator("SLICE", [shape, builder.add_integers([1]), builder.add_integers([2])], input_size)
    builder.add_operator("ADD", [input_size, input_size], output_size, schema.AddOptionsT())
    aligns_corners = coordinates == "align_corners"
    options = schema.ResizeBilinearOptionsT(alignCorners=aligns_corners, halfPixelCenters=not aligns_corners)
    builder.add_operator("RESIZE_BILINEAR", [features, output_size], output, options, version=3)


def _reject_reshape(context: TfliteContext, node: NodeProto) -> None:
    reject_node(node, "an input that is not the output of a bidirectional LSTM")


_RULES: dict[str, Callable[[TfliteContext, NodeProto], None]] = {
    **dict.fromkeys(_UNARY_OPERATORS, _lower_unary),
    **dict.fromkeys(("Add", "Mul", "Sub"), _lower_arithmetic),
    **dict.fromkeys(("AveragePool", "MaxPool"), _lower_pool),
    **dict.fromkeys(("GlobalAveragePool", "ReduceMean"), _lower_mean),
    "Concat": _lower_concat,
    "Conv": _lower_conv,
    "DequantizeLinear": _lower_dequantize,
    "LSTM": lower_lstm,
    "MatMul": lower_matmul,
    "Reshape": _reject_reshape,
    "Resize": _lower_resize,
    "Transpose": _lower_transpose,
}
