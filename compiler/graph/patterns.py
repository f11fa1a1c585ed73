"""Node patterns that quantization and the backends treat as one operation."""

from collections.abc import Mapping

import numpy as np
from onnx import GraphProto, NodeProto

from .editing import get_attributes, get_consumers

# The pairs of coordinate_transformation_mode and nearest_mode for which output index i reads input i // 2.
_PIXEL_REPEATING_MODES = {
    (b"asymmetric", b"floor"),
    (b"asymmetric", b"round_prefer_floor"),
    (b"half_pixel", b"round_prefer_ceil"),
    (b"half_pixel", b"round_prefer_floor"),
    (b"pytorch_half_pixel", b"round_prefer_ceil"),
    (b"pytorch_half_pixel", b"round_prefer_floor"),
}


def find_fused_outputs(graph: GraphProto) -> dict[str, str]:
    """Map each node's first output to the output of the ReLU that is its only use, or else to itself.

    An int8 kernel applies such a ReLU at no cost, by clamping its result.
    """
    consumers = get_consumers(graph)
    graph_outputs = {tensor.name for tensor in graph.output}
    fused_outputs = {}
    for name in (node.output[0] for node in graph.node):
        is_fused = [node.op_type for node in consumers[name]] == ["Relu"] and name not in graph_outputs
        fused_outputs[name] = consumers[name][0].output[0] if is_fused else name
    return fused_outputs


def is_2x_upsampling(node: NodeProto, initializers: Mapping[str, np.ndarray]) -> bool:
    """Return whether `node` is a Resize, in any mode, by a constant factor of 2 in height and width."""
    if node.op_type != "Resize" or len(node.input) != 3 or node.input[2] not in initializers:
        return False
    return initializers[node.input[2]].tolist() == [1, 1, 2, 2]


def is_pixel_repetition(node: NodeProto, initializers: Mapping[str, np.ndarray]) -> bool:
    """Return whether `node` is a Resize that copies each input pixel to a 2x2 block."""
    attributes = get_attributes(node)
    modes = (
        attributes.get("coordinate_transformation_mode", b"half_pixel"),
        attributes.get("nearest_mode", b"round_prefer_floor"),
    )
    return (
        is_2x_upsampling(node, initializers)
        and attributes.get("mode", b"nearest") == b"nearest"
        and modes in _PIXEL_REPEATING_MODES
    )
