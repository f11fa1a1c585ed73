"""Removing channels from a graph."""

import copy

import numpy as np
from onnx import GraphProto, NodeProto, helper

from ..graph.editing import build_graph, get_attributes, get_initializers, set_attribute
from .channel_groups import ChannelGraph, ShapeEntry


def find_kept_indices(channel_ids: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """Return the indices, along the last axis of `channel_ids`, of the IDs that `is_kept` marks."""
    return np.nonzero(is_kept[channel_ids])[-1].reshape(*channel_ids.shape[:-1], -1)


def remove_channels(graph: GraphProto, channels: ChannelGraph, is_kept: np.ndarray) -> GraphProto:
    """Return `graph` without the channels whose IDs are False in `is_kept` (`channels.id_count`,).

    Tensors keep their names. The remaining weights are unchanged.
    """
    initializers = get_initializers(graph)
    for name, axis, channel_ids in channels.parameter_axes:
        indices = find_kept_indices(channel_ids, is_kept)
        shape = [len(np.atleast_2d(indices)), *[1] * (initializers[name].ndim - 1)]
        shape[axis] = -1
        initializers[name] = np.take_along_axis(initializers[name], indices.reshape(shape), axis)
    shape_entries = {entry.output: entry for entry in channels.shape_entries}
    nodes = []
    for node in copy.deepcopy(list(graph.node)):
        if entry := shape_entries.get(node.output[0]):
            nodes += _update_shape_input(node, entry, int(is_kept[entry.channel_ids].sum()), initializers)
        elif node.op_type == "LSTM" and node.output[0] in channels.output_ids:
            set_attribute(node, "hidden_size", initializers[node.input[2]].shape[2])
        elif node.op_type == "Conv" and node.input[1] in initializers:
            filter_count, input_count = initializers[node.input[1]].shape[:2]
            was_pruned = any(entry.name == node.input[1] for entry in channels.parameter_axes)
            if was_pruned and input_count == 1 and get_attributes(node).get("group", 1) > 1:
                set_attribute(node, "group", filter_count)
        nodes.append(node)
    return build_graph(nodes, graph.input, graph.output, initializers)


def _update_shape_input(
    node: NodeProto, entry: ShapeEntry, channel_count: int, initializers: dict[str, np.ndarray]
) -> list[NodeProto]:
    """Make `node` read a shape with the new `channel_count`, and return any nodes that compute it."""
    if channel_count == len(entry.channel_ids):
        return []
    shape = node.input[entry.input_index]
    name = node.input[entry.input_index] = f"{entry.output}/pruned_shape"
    is_channel_axis = np.arange(entry.rank) == entry.axis
    if shape in initializers:
        initializers[name] = np.where(is_channel_axis, channel_count, initializers[shape])
        return []
    initializers[f"{name}/mask"] = is_channel_axis
    initializers[f"{name}/count"] = np.array(channel_count, np.int64)
    return [helper.make_node("Where", [f"{name}/mask", f"{name}/count", shape], [name])]
