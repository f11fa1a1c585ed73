"""Exact replacements for two int8 patterns that ONNX Runtime runs slowly."""

import numpy as np
from onnx import GraphProto, NodeProto

from ..graph.editing import TO_NCHW, TO_NHWC, get_attributes, get_consumers
from ..graph.input_normalization import NORMALIZED_PIXELS, PIXELS
from ..quantization.plan import QuantizationPlan
from .onnx_builder import OnnxBuilder

_STEM_ATTRIBUTES = {"kernel_shape": [7, 7], "strides": [2, 2], "pads": [3, 3, 3, 3]}


def find_packable_stem(graph: GraphProto, plan: QuantizationPlan) -> NodeProto | None:
    """Return the static 7x7 stride-2 convolution that alone reads the unmodified pixels, if there is one."""
    consumers = get_consumers(graph)
    if [node.op_type for node in consumers[PIXELS]] != ["Transpose"]:
        return None
    conv, *other_consumers = consumers[NORMALIZED_PIXELS]
    if other_consumers or conv.op_type != "Conv" or not plan.is_static(conv):
        return None
    attributes = get_attributes(conv)
    if attributes.get("group", 1) != 1 or set(attributes.get("dilations", [1])) != {1}:
        return None
    return conv if all(attributes.get(key) == value for key, value in _STEM_ATTRIBUTES.items()) else None


def add_packed_stem(builder: OnnxBuilder, conv: NodeProto, output: str) -> None:
    """Emit `conv` over groups of four pixels, read as one pixel of 12 channels with two output columns.

    Three channels are too few for the direct kernel. This form takes half the time and copies nothing.
    The image's width must be a multiple of 4. `output` is the result after any fused ReLU.
    """
    scales = builder.plan.weights[conv.input[1]].scales
    values = builder.add_weights(conv.input[1], (0, 1, 2, 3))
    # Each output column's 7-wide kernel, at its offset in a window of three groups (12 pixels).
    shifted_kernels = [
        builder.add_node("Pad", values, builder.add_integers(0, 0, 0, left, 0, 0, 0, 5 - left))
        for left in (1, 3)
    ]
    grouped = builder.add_reshape(builder.add_node("Concat", *shifted_kernels, axis=0), -1, 3, 7, 3, 4)
    kernels = builder.add_reshape(builder.add_node("Transpose", grouped, perm=(0, 4, 1, 2, 3)), -1, 12, 7, 3)
    filter_parameters = (scales, *builder.plan.quantize_bias(conv, builder.initializers))
    pixels = builder.add_node("Transpose", builder.add_reshape("image", 0, 0, -1, 12), perm=TO_NCHW)
    sums = builder.add_node(
        "Conv",
        builder.add_dequantize(pixels, PIXELS),
        *builder.add_conv_parameters(kernels, *(np.tile(values, 2) for values in filter_parameters)),
        strides=(2, 1),
        pads=(3, 1, 3, 1),
    )
    # A ReLU's output has zero point 0, so quantizing applies the ReLU.
    column_pairs = builder.add_node("Transpose", builder.add_quantize(sums, output), perm=TO_NHWC)
    columns = builder.add_reshape(column_pairs, 0, 0, -1, len(scales))
    builder.add_dequantize(builder.add_node("Transpose", columns, perm=TO_NCHW), output, output=output)


def add_pixel_repetition(builder: OnnxBuilder, resize: NodeProto, source: str, channel_count: int) -> None:
    """Emit a 2x nearest-neighbor `resize` of `source` as two block copies, several times as fast."""
    activation = resize.input[0]
    pixels = builder.add_node("Transpose", builder.add_quantize(source, activation), perm=TO_NHWC)
    pairs = builder.add_node("Concat", pixels, pixels, axis=3)
    rows = builder.add_reshape(builder.add_reshape(pairs, 0, 0, -1, channel_count), -1, 1, 0, 0)
    pixels = builder.add_reshape(builder.add_node("Concat", rows, rows, axis=1), 1, -1, 0, 0)
    features = builder.add_node("Transpose", pixels, perm=TO_NCHW)
    builder.add_dequantize(features, activation, output=resize.output[0])
