"""Rewriting the equivalent forms that exporters produce into the one that the passes expect."""

import copy
from collections import Counter

import numpy as np
from onnx import GraphProto, NodeProto, helper

from .editing import build_graph, get_attributes, get_consumers, get_initializers
from .session import create_session

_LSTM_STATE_INPUTS = slice(5, 7)


def normalize_graph(graph: GraphProto, example: np.ndarray) -> GraphProto:
    """Return an equivalent graph in which each layer owns its weights and has a bias.

    A Gemm becomes a MatMul and an Add, SAME padding becomes explicit where it can, and all-zero initial
    states of an LSTM are removed. `example` is a random value of the input `image`.
    """
    graph = copy.deepcopy(graph)
    initializers = get_initializers(graph)
    _remove_zero_states(graph, initializers, example)
    consumers = get_consumers(graph)
    nodes = []
    for node in graph.node:
        _make_padding_explicit(node, initializers)
        weights = initializers.get(node.input[1]) if len(node.input) > 1 else None
        if weights is None or weights.dtype != np.float32:
            nodes.append(node)
        elif node.op_type == "Gemm":
            nodes += _split_gemm(node, initializers)
        elif node.op_type == "MatMul" and weights.ndim == 2:
            has_bias = find_bias_name(node, consumers[node.output[0]], initializers) is not None
            nodes += [node] if has_bias else _make_linear_nodes(node, weights, np.zeros(()), initializers)
        else:
            _add_missing_bias(node, initializers)
            nodes.append(node)
    use_counts: Counter[str] = Counter()
    for node in nodes:
        for index, name in enumerate(node.input):
            use_counts[name] += 1
            if use_counts[name] > 1 and name in initializers and initializers[name].dtype == np.float32:
                node.input[index] = f"{name}/copy{use_counts[name]}"
                initializers[node.input[index]] = initializers[name]
    return build_graph(nodes, graph.input, graph.output, initializers)


def find_bias_name(
    layer: NodeProto, consumers: list[NodeProto], initializers: dict[str, np.ndarray]
) -> str | None:
    """Return the constant bias of a Conv or LSTM, or that of a MatMul whose only consumer adds one."""
    if layer.op_type != "MatMul":
        names = layer.input[3:4] if layer.op_type == "LSTM" else layer.input[2:3]
        return next((name for name in names if name in initializers), None)
    if [node.op_type for node in consumers] != ["Add"]:
        return None
    shape = initializers[layer.input[1]].shape[1:]
    constants = (name for name in consumers[0].input if name in initializers)
    return next((name for name in constants if initializers[name].shape == shape), None)


def _remove_zero_states(graph: GraphProto, initializers: dict[str, np.ndarray], example: np.ndarray) -> None:
    lstms = [node for node in graph.node if node.op_type == "LSTM"]
    computed = {
        name for node in lstms for name in node.input[_LSTM_STATE_INPUTS] if name
    } - initializers.keys()
    values = initializers | (create_session(graph, computed)({"image": example}) if computed else {})
    for node in lstms:
        states = [values[name] for name in node.input[_LSTM_STATE_INPUTS] if name]
        if not any(node.input[4:5]) and not any(node.input[7:]) and not any(map(np.any, states)):
            del node.input[4:]


def _make_padding_explicit(node: NodeProto, initializers: dict[str, np.ndarray]) -> None:
    """Replace SAME padding by `pads`, if a stride of 1 makes it independent of the input's size."""
    attributes = get_attributes(node)
    mode = attributes.pop("auto_pad", None)
    if node.op_type not in ("Conv", "MaxPool") or mode not in (b"SAME_UPPER", b"SAME_LOWER"):
        return
    if set(attributes.get("strides", [1])) != {1}:
        return
    kernel = attributes.get("kernel_shape") or initializers[node.input[1]].shape[2:]
    totals = (np.array(kernel) - 1) * attributes.get("dilations", 1)
    leading = totals // 2 if mode == b"SAME_UPPER" else totals - totals // 2
    attributes["pads"] = [*leading.tolist(), *(totals - leading).tolist()]
    del node.attribute[:]
    node.attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items())


def _split_gemm(node: NodeProto, initializers: dict[str, np.ndarray]) -> list[NodeProto]:
    attributes = get_attributes(node)
    bias = initializers.get(node.input[2]) if any(node.input[2:]) else np.zeros(())
    if attributes.get("transA") or bias is None or bias.ndim > 1:
        return [node]
    weights = initializers[node.input[1]] * np.float32(attributes.get("alpha", 1))
    weights = weights.T if attributes.get("transB") else weights
    return _make_linear_nodes(node, weights, bias * attributes.get("beta", 1), initializers)


def _make_linear_nodes(
    node: NodeProto, weights: np.ndarray, bias: np.ndarray, initializers: dict[str, np.ndarray]
) -> list[NodeProto]:
    output = node.output[0]
    initializers[f"{output}/weight"] = np.ascontiguousarray(weights)
    initializers[f"{output}/bias"] = np.broadcast_to(bias, weights.shape[1:]).astype(np.float32)
    return [
        helper.make_node("MatMul", [node.input[0], f"{output}/weight"], [f"{output}/product"], node.name),
        helper.make_node("Add", [f"{output}/product", f"{output}/bias"], [output]),
    ]


def _add_missing_bias(node: NodeProto, initializers: dict[str, np.ndarray]) -> None:
    shape = initializers[node.input[1]].shape
    if node.op_type == "Conv":
        index = 2
        bias_shape = shape[:1]
    elif node.op_type == "LSTM":
        index = 3
        bias_shape = (shape[0], 2 * shape[1])
    else:
        return
    if not any(node.input[index : index + 1]):
        name = f"{node.output[0]}/bias"
        initializers[name] = np.zeros(bias_shape, np.float32)
        node.input[:] = [*node.input[:index], name, *node.input[index + 1 :]]
