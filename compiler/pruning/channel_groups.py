"""Deriving from a graph which channels must be removed together.

Each output channel of a layer gets an integer ID. A tensor's IDs are an array of the tensor's rank that
broadcasts to its shape, so that transposes and reshapes apply to the IDs as they do to the values. An
element-wise operator merges the IDs that it aligns. A group is the set of merged channels that the same
layers produce, such as a residual stream.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto
from scipy.cluster.hierarchy import DisjointSet

from ..graph.editing import get_attributes, get_initializers
from ..graph.layers import LSTM_GATE_COUNT, find_head_tensors, is_plain_lstm
from ..graph.session import infer_shapes

_UNARY_OPS = (
    *("Abs", "Cast", "Celu", "Clip", "Elu", "Erf", "Exp", "HardSigmoid", "HardSwish", "Identity"),
    *("LeakyRelu", "Log", "Neg", "Relu", "Selu", "Sigmoid", "Softplus", "Sqrt", "Tanh"),
)
_ELEMENT_WISE_OPS = ("Add", "Div", "Max", "Min", "Mul", "Pow", "PRelu", "Sub")
_SPATIAL_OPS = ("AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool")
_RESIZE_SIZES_INPUT = 3
_UNPRUNABLE_ID = 0  # Of channels that no layer produces, such as the image's.


class ChannelGroup(NamedTuple):
    name: str
    """The name of the first node that produces the group, with the direction for an LSTM."""
    channel_ids: np.ndarray
    blocker: str | None
    """Why the group must stay whole, if it must."""


class ParameterAxis(NamedTuple):
    """An axis of an initializer that is indexed by channel."""

    name: str
    axis: int
    channel_ids: np.ndarray
    """(length,), or (directions, length) if they differ along the first axis of an LSTM's initializer."""


class ShapeEntry(NamedTuple):
    """An element of a node's shape input that is a channel count."""

    output: str
    """Identifies the node."""
    input_index: int
    rank: int
    axis: int
    channel_ids: np.ndarray


@dataclass(frozen=True)
class ChannelGraph:
    """The channel groups of a graph, and everything that removing a channel changes."""

    groups: list[ChannelGroup]
    """In graph order, without those that reach a graph output."""
    id_count: int
    parameter_axes: list[ParameterAxis]
    shape_entries: list[ShapeEntry]
    input_ids: dict[str, np.ndarray]
    """By the first output of each layer that mixes channels: the IDs of its input channels."""
    output_ids: dict[str, np.ndarray]
    """By the same keys: the IDs of its filters, which for an LSTM are (directions, hidden size)."""


def find_channel_groups(graph: GraphProto, example: np.ndarray) -> ChannelGraph:
    """Analyze a canonical `graph`, given any valid value of its input `image`."""
    return _ChannelTracer(graph, example).trace_graph()


class _UnsupportedError(Exception):
    """Raised by a rule for a use of its operator from which channels cannot be removed."""


def _get_axis_ids(ids: np.ndarray, axis: int) -> np.ndarray:
    """Return `ids` as a vector along `axis`, which must be the only axis on which they vary."""
    if ids.size != ids.shape[axis]:
        raise _UnsupportedError
    return ids.ravel()


class _ChannelTracer:
    def __init__(self, graph: GraphProto, example: np.ndarray) -> None:
        self.graph = graph
        self.initializers = get_initializers(graph)
        self.shapes = infer_shapes(graph, example)
        self.ids: dict[str, np.ndarray] = {}
        self.merged = DisjointSet([_UNPRUNABLE_ID])
        self.producers: list[tuple[str, np.ndarray]] = []
        """The name of each layer, and the IDs of its channels as (directions, filters)."""
        self.blockers = {_UNPRUNABLE_ID: "its channels are combined with those of an unprunable tensor"}
        self.parameter_axes: list[ParameterAxis] = []
        self.shape_entries: list[ShapeEntry] = []
        self.input_ids: dict[str, np.ndarray] = {}
        self.output_ids: dict[str, np.ndarray] = {}
        self.rules: dict[str, Callable[[NodeProto], np.ndarray | None]] = {
            **dict.fromkeys(_UNARY_OPS, lambda node: self.ids.get(node.input[0])),
            **dict.fromkeys(_ELEMENT_WISE_OPS, self._trace_element_wise),
            **dict.fromkeys(_SPATIAL_OPS, self._trace_spatial),
            **dict.fromkeys(("Flatten", "Reshape", "Squeeze", "Unsqueeze"), self._trace_reshape),
            **dict.fromkeys(("ReduceMax", "ReduceMean"), self._trace_reduction),
            "BatchNormalization": self._trace_batch_norm,
            "Concat": self._trace_concat,
            "Conv": self._trace_conv,
            "LSTM": self._trace_lstm,
            "MatMul": self._trace_matmul,
            "Resize": self._trace_resize,
            "Shape": lambda node: None,
            "Transpose": self._trace_transpose,
        }

    def trace_graph(self) -> ChannelGraph:
        for node in self.graph.node:
            is_layer = node.op_type in ("Conv", "LSTM", "MatMul")
            if not is_layer and self.ids.keys().isdisjoint(node.input):
                continue
            try:
                if node.domain or node.op_type not in self.rules:
                    raise _UnsupportedError
                ids = self.rules[node.op_type](node)
            except _UnsupportedError:
                reason = f"{node.op_type} node {node.name or node.output[0]!r} cannot be pruned"
                for name in self.ids.keys() & set(node.input):
                    self.blockers |= dict.fromkeys(np.unique(self.ids[name]).tolist(), reason)
                continue
            if ids is not None and ids.size > 1:
                self.ids[node.output[0]] = ids
        output_ids = {
            index for name in find_head_tensors(self.graph) & self.ids.keys() for index in self.ids[name].flat
        }
        return self._build_channel_graph(output_ids)

    def _build_channel_graph(self, output_ids: set[int]) -> ChannelGraph:
        roots = np.array([self.merged[index] for index in range(len(self.merged))])
        output_roots = set(roots[list(output_ids)].tolist())
        blockers = {int(roots[index]): reason for index, reason in self.blockers.items()}
        blockers |= dict.fromkeys(output_roots, "its layer also produces a graph output")
        blocked_count = 0
        while blocked_count != len(blockers):  # A layer is pruned only if all its channels can be.
            blocked_count = len(blockers)
            for _, ids in self.producers:
                layer_roots = roots[ids].ravel().tolist()
                if reason := next(filter(None, map(blockers.get, layer_roots)), None):
                    blockers = dict.fromkeys(layer_roots, reason) | blockers
        producer_names = defaultdict(list)
        for name, ids in self.producers:
            for direction, row in enumerate(roots[ids].tolist()):
                for root in row:
                    producer_names[root].append(f"{name} (reverse)" if direction else name)
        members = defaultdict(list)
        for root, names in producer_names.items():
            members[tuple(names)].append(root)
        groups: dict[str, ChannelGroup] = {}
        for (name, *_), group_roots in members.items():
            if len(group_roots) > 1 and output_roots.isdisjoint(group_roots):
                name = f"{name} ({len(groups)})" if name in groups else name
                groups[name] = ChannelGroup(name, np.array(group_roots), blockers.get(group_roots[0]))
        return ChannelGraph(
            list(groups.values()),
            len(roots),
            [entry._replace(channel_ids=roots[entry.channel_ids]) for entry in self.parameter_axes],
            [entry._replace(channel_ids=roots[entry.channel_ids]) for entry in self.shape_entries],
            {name: roots[ids] for name, ids in self.input_ids.items()},
            {name: roots[ids] for name, ids in self.output_ids.items()},
        )

    def _get_input_ids(self, name: str, axis: int) -> np.ndarray:
        if name in self.ids:
            return _get_axis_ids(self.ids[name], axis)
        return np.full(self.shapes[name][axis], _UNPRUNABLE_ID)

    def _add_layer(self, node: NodeProto, input_ids: np.ndarray, *shape: int) -> np.ndarray:
        """Record a layer that mixes the channels `input_ids`, and return new IDs of `shape`."""
        ids = len(self.merged) + np.arange(np.prod(shape)).reshape(shape)
        for index in ids.ravel().tolist():
            self.merged.add(index)
        self.producers.append(
            (node.name.removesuffix(f"/{node.op_type}") or node.output[0], np.atleast_2d(ids))
        )
        self.input_ids[node.output[0]] = input_ids
        self.output_ids[node.output[0]] = ids
        return ids

    def _add_parameters(self, names: list[str], axis: int, ids: np.ndarray) -> None:
        self.parameter_axes += [ParameterAxis(name, axis, ids) for name in names]

    def _require_constants(self, node: NodeProto) -> None:
        if not all(name in self.initializers for name in node.input[1:]):
            raise _UnsupportedError

    def _trace_conv(self, node: NodeProto) -> np.ndarray:
        self._require_constants(node)
        shape = self.initializers[node.input[1]].shape
        group_count = get_attributes(node).get("group", 1)
        ids = self._get_input_ids(node.input[0], 1)
        if group_count == 1:
            self._add_parameters(node.input[1:2], 1, ids)
            ids = self._add_layer(node, ids, shape[0])
        elif (
            not group_count == shape[0] == len(ids)
        ):  # Only a depthwise convolution maps channels one to one.
            raise _UnsupportedError
        self._add_parameters(node.input[1:], 0, ids)
        return ids.reshape(1, -1, *[1] * (len(shape) - 2))

    def _trace_matmul(self, node: NodeProto) -> np.ndarray:
        self._require_constants(node)
        weights = self.initializers[node.input[1]]
        if weights.ndim != 2:
            raise _UnsupportedError
        input_ids = self._get_input_ids(node.input[0], -1)
        ids = self._add_layer(node, input_ids, weights.shape[1])
        self._add_parameters(node.input[1:], 0, input_ids)
        self._add_parameters(node.input[1:], 1, ids)
        return ids.reshape(*[1] * (len(self.shapes[node.output[0]]) - 1), -1)

    def _trace_lstm(self, node: NodeProto) -> np.ndarray:
        self._require_constants(node)
        used_names = {name for consumer in self.graph.node for name in consumer.input if name}
        if not is_plain_lstm(node) or used_names.intersection(node.output[1:]):
            raise _UnsupportedError
        direction_count, _, hidden_size = self.initializers[node.input[2]].shape
        input_ids = self._get_input_ids(node.input[0], -1)
        ids = self._add_layer(node, input_ids, direction_count, hidden_size)
        self._add_parameters(node.input[1:3], 1, np.tile(ids, LSTM_GATE_COUNT))
        self._add_parameters(node.input[1:2], 2, input_ids)
        self._add_parameters(node.input[2:3], 2, ids)
        self._add_parameters(node.input[3:4], 1, np.tile(ids, 2 * LSTM_GATE_COUNT))
        return ids[None, :, None]

    def _trace_batch_norm(self, node: NodeProto) -> np.ndarray:
        self._require_constants(node)
        self._add_parameters(node.input[1:], 0, self._get_input_ids(node.input[0], 1))
        return self.ids[node.input[0]]

    def _trace_element_wise(self, node: NodeProto) -> np.ndarray:
        rank = len(self.shapes[node.output[0]])
        first, *others = (self.ids[name] for name in node.input if name in self.ids)
        ids = first.reshape(*[1] * (rank - first.ndim), *first.shape)
        if any(other.shape != first.shape for other in others):
            raise _UnsupportedError
        for other in others:
            self._merge_ids(first, other)
        for name in (name for name in node.input if name not in self.ids):
            shape = self.shapes[name]
            for axis in range(-len(shape), 0):
                if shape[axis] > 1 and ids.shape[axis] > 1 and name in self.initializers:
                    self._add_parameters([name], len(shape) + axis, _get_axis_ids(ids, axis))
                elif shape[axis] > 1 and ids.shape[axis] > 1:
                    raise _UnsupportedError
        return ids

    def _merge_ids(self, first: np.ndarray, second: np.ndarray) -> None:
        for pair in zip(first.ravel().tolist(), second.ravel().tolist(), strict=True):
            self.merged.merge(*pair)

    def _trace_spatial(self, node: NodeProto) -> np.ndarray:
        ids = self.ids[node.input[0]]
        _get_axis_ids(ids, 1)
        return ids

    def _trace_resize(self, node: NodeProto) -> np.ndarray:
        ids = self._trace_spatial(node)
        if self.shapes[node.output[0]][1] != ids.size:
            raise _UnsupportedError
        if any(node.input[_RESIZE_SIZES_INPUT:]):
            self.shape_entries.append(
                ShapeEntry(node.output[0], _RESIZE_SIZES_INPUT, ids.ndim, 1, ids.ravel())
            )
        return ids

    def _trace_reduction(self, node: NodeProto) -> np.ndarray:
        ids = self.ids[node.input[0]]
        attributes = get_attributes(node)
        axes = tuple(attributes.get("axes", range(ids.ndim)))
        if any(ids.shape[axis] > 1 for axis in axes):
            raise _UnsupportedError
        return ids if attributes.get("keepdims", 1) else ids.squeeze(axes)

    def _trace_transpose(self, node: NodeProto) -> np.ndarray:
        return self.ids[node.input[0]].transpose(get_attributes(node).get("perm"))

    def _trace_concat(self, node: NodeProto) -> np.ndarray:
        axis = get_attributes(node)["axis"]
        shape = [1] * len(self.shapes[node.output[0]])
        shape[axis] = -1
        return np.concatenate([self._get_input_ids(name, axis) for name in node.input]).reshape(shape)

    def _trace_reshape(self, node: NodeProto) -> np.ndarray:
        shape = self.shapes[node.output[0]]
        ids = np.broadcast_to(self.ids[node.input[0]], self.shapes[node.input[0]]).reshape(shape)
        for axis in range(ids.ndim):
            if (ids == (first := ids.take([0], axis))).all():
                ids = first
        if node.op_type == "Reshape":
            axis = int(np.argmax(ids.shape))
            self.shape_entries.append(ShapeEntry(node.output[0], 1, ids.ndim, axis, _get_axis_ids(ids, axis)))
        return ids
