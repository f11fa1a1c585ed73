"""Making a graph accept the runtime's pixels."""

from collections.abc import Sequence

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper

from .editing import TO_NCHW, build_graph, get_consumers, get_initializers, rename_tensors

PIXELS = "pixels"
"""The name of the dequantized image, NHWC."""
NORMALIZED_PIXELS = "normalized_pixels"
"""The name of the network's own input, NCHW."""


def prepend_input_normalization(graph: GraphProto, mean: Sequence[float], std: Sequence[float]) -> GraphProto:
    """Replace the float input (1, 3, H, W) of `graph` by `image`, uint8 (1, H, W, 3).

    `mean` and `std` are per channel, in pixel values. If all channels share one integer mean and one
    standard deviation, normalization is a single DequantizeLinear, so an int8 first layer reads the pixels
    without any conversion.
    """
    zero_point = round(mean[0])
    gain = np.divide(std[0], std, dtype=np.float32)
    offset = np.divide(np.subtract(zero_point, mean), std, dtype=np.float32)
    initializers = {
        "pixel_scale": np.array(1 / std[0], np.float32),
        "pixel_zero_point": np.array(zero_point, np.uint8),
        "pixel_gain": gain,
        "pixel_offset": offset,
    }
    nodes = [helper.make_node("DequantizeLinear", ["image", "pixel_scale", "pixel_zero_point"], [PIXELS])]
    if (gain != 1).any():
        nodes.append(helper.make_node("Mul", [nodes[-1].output[0], "pixel_gain"], ["scaled_pixels"]))
    if offset.any():
        nodes.append(helper.make_node("Add", [nodes[-1].output[0], "pixel_offset"], ["centered_pixels"]))
    nodes.append(helper.make_node("Transpose", [nodes[-1].output[0]], [NORMALIZED_PIXELS], perm=TO_NCHW))
    graph = rename_tensors(graph, {graph.input[0].name: NORMALIZED_PIXELS})
    image = helper.make_tensor_value_info("image", TensorProto.UINT8, [1, "height", "width", 3])
    return build_graph([*nodes, *graph.node], [image], graph.output, get_initializers(graph) | initializers)


def reverse_input_channels(graph: GraphProto) -> GraphProto:
    """Make a graph whose float input `image` is RGB, (1, 3, H, W), take BGR."""
    initializers = get_initializers(graph)
    consumers = get_consumers(graph)
    if all(_can_reverse_weights(node, initializers) for node in consumers["image"]):
        for node in consumers["image"]:
            initializers[node.input[1]] = np.ascontiguousarray(initializers[node.input[1]][:, ::-1])
        return build_graph(graph.node, graph.input, graph.output, initializers)
    initializers["channel_order"] = np.array([2, 1, 0], np.int64)
    gather = helper.make_node("Gather", ["image", "channel_order"], ["rgb_pixels"], axis=1)
    nodes = [gather, *rename_tensors(graph, {"image": "rgb_pixels"}).node]
    return build_graph(nodes, graph.input, graph.output, initializers)


def _can_reverse_weights(node: NodeProto, initializers: dict[str, np.ndarray]) -> bool:
    return (
        node.op_type == "Conv" and node.input[1] in initializers and initializers[node.input[1]].shape[1] == 3
    )
