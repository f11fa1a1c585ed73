"""The nodes of a graph that have weights, and their cost."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto

from .editing import get_attributes, get_initializers
from .session import Shapes

LSTM_GATE_COUNT = 4
_LSTM_DEFAULTS = {"input_forget": 0, "layout": 0}
_LSTM_ACTIVATIONS = [b"Sigmoid", b"Tanh", b"Tanh"]


class Layer(NamedTuple):
    """One weight tensor of a Conv, MatMul or LSTM node. An LSTM has two."""

    node: NodeProto
    name: str
    """The name of the initializer."""
    weights: np.ndarray
    """Filters first: (out, in, h, w), (out, in), or for an LSTM (directions * gates, hidden, in)."""

    def to_initializer_layout(self, weights: np.ndarray) -> np.ndarray:
        """Convert an array with the shape of `self.weights` to the shape of the initializer."""
        if self.node.op_type == "LSTM":
            return weights.reshape(len(weights) // LSTM_GATE_COUNT, -1, weights.shape[-1])
        return weights.T if self.node.op_type == "MatMul" else weights


def iter_layers(graph: GraphProto) -> Iterator[Layer]:
    """Yield the constant float32 weights of 2D convolutions, matrix products and LSTMs, in graph order."""
    initializers = get_initializers(graph)
    for node in graph.node:
        weights = initializers.get(node.input[1]) if len(node.input) > 1 else None
        if weights is None or weights.dtype != np.float32:
            continue
        if node.op_type == "Conv" and weights.ndim == 4:
            yield Layer(node, node.input[1], weights)
        elif node.op_type == "MatMul" and weights.ndim == 2:
            yield Layer(node, node.input[1], weights.T)
        elif node.op_type == "LSTM":
            for name in node.input[1:3]:
                direction_count, _, input_size = initializers[name].shape
                gates = initializers[name].reshape(direction_count * LSTM_GATE_COUNT, -1, input_size)
                yield Layer(node, name, gates)


def compute_filter_peaks(weights: np.ndarray) -> np.ndarray:
    """Return each filter's largest absolute weight, with shape (filters, 1, ...)."""
    return np.abs(weights).max(tuple(range(1, weights.ndim)), keepdims=True)


def count_parameters(graph: GraphProto) -> int:
    """Return the number of elements in all initializers."""
    return sum(math.prod(tensor.dims) for tensor in graph.initializer)


def count_macs(graph: GraphProto, shapes: Shapes) -> int:
    """Return the multiply-accumulate operations of all layers, given the shapes of their outputs."""
    mac_count = 0
    for node, _, weights in iter_layers(graph):
        macs_per_output = weights.shape[-1] * LSTM_GATE_COUNT if node.op_type == "LSTM" else weights[0].size
        mac_count += math.prod(shapes[node.output[0]]) * macs_per_output
    return mac_count


def is_plain_lstm(node: NodeProto) -> bool:
    """Return whether `node` is a forward or bidirectional LSTM with default options and zero states."""
    attributes = get_attributes(node)
    attributes.pop("hidden_size", None)
    return (
        node.op_type == "LSTM"
        and not any(node.input[4:])
        and attributes.pop("direction", b"forward") != b"reverse"
        and attributes.pop("activations", _LSTM_ACTIVATIONS) in (_LSTM_ACTIVATIONS, 2 * _LSTM_ACTIVATIONS)
        and all(value == _LSTM_DEFAULTS.get(key) for key, value in attributes.items())
    )


def find_head_tensors(graph: GraphProto) -> set[str]:
    """Return the graph's outputs, the outputs of its last layers, and the tensors between them."""
    names = {tensor.name for tensor in graph.output}
    for node in reversed(graph.node):
        is_layer = node.op_type in ("Conv", "ConvTranspose", "Gemm", "LSTM", "MatMul")
        if not is_layer and node.op_type != "Shape" and names.intersection(node.output):
            names.update(node.input)
    return names
