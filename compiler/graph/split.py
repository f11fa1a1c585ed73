"""Splitting a detector at its early exit."""

import numpy as np
from onnx import GraphProto, TensorProto, helper

from e2vts.runtime.filters.early_exit import EVIDENCE

from .editing import TO_NCHW, TO_NHWC, build_graph, extract_subgraph, get_initializers, make_value_info
from .session import create_session

CARRIED_PREFIX = "carried:"
"""Precedes the name of a feature map that the head outputs and the tail reads. Such a tensor is NHWC."""


def split_at_exit(graph: GraphProto, example: np.ndarray) -> list[GraphProto]:
    """Return the head, which computes `EVIDENCE`, and the tail; or `[graph]` if it has no such output.

    `example` is any valid value of the input `image`.
    """
    if EVIDENCE not in (output.name for output in graph.output):
        return [graph]
    head_nodes = extract_subgraph(graph, [EVIDENCE]).node
    head_tensors = {name for node in head_nodes for name in node.output}
    tail_nodes = [node for node in graph.node if node.output[0] not in head_tensors]
    boundary = dict.fromkeys(name for node in tail_nodes for name in node.input if name in head_tensors)
    samples = create_session(graph, boundary)({"image": example})
    to_nhwc = []
    to_nchw = []
    carried = []
    for index, name in enumerate(boundary):
        carried_name = CARRIED_PREFIX + name
        shape: list[int | str] = [1, f"rows{index}", f"columns{index}", samples[name].shape[1]]
        to_nhwc.append(helper.make_node("Transpose", [name], [carried_name], perm=TO_NHWC))
        to_nchw.append(helper.make_node("Transpose", [carried_name], [name], perm=TO_NCHW))
        carried.append(helper.make_tensor_value_info(carried_name, TensorProto.FLOAT, shape))
    initializers = get_initializers(graph)
    tail_outputs = [output for output in graph.output if output.name != EVIDENCE]
    return [
        build_graph(
            [*head_nodes, *to_nhwc], graph.input, [make_value_info(EVIDENCE), *carried], initializers
        ),
        build_graph([*to_nchw, *tail_nodes], carried, tail_outputs, initializers),
    ]
