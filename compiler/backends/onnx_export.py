"""Joining a model's ONNX files into one that ONNX Runtime runs with its default options."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, helper

from ..graph.editing import build_graph, get_initializers, rename_tensors, serialize_graph
from ..graph.split import CARRIED_PREFIX

_UINT8_OFFSET = 128  # A uint8 value is its int8 equivalent plus this.


def export_parts(parts: Sequence[bytes], metadata: Mapping[str, str], weight_bits: int) -> bytes:
    """Implements `Exporter.export_parts`."""
    graphs = [
        _prefix_internal_tensors(onnx.load_from_string(part).graph, f"{index}/")
        for index, part in enumerate(parts)
    ]
    nodes = [node for graph in graphs for node in graph.node]
    initializers = {name: values for graph in graphs for name, values in get_initializers(graph).items()}
    if weight_bits == 8:
        _convert_weights_to_uint8(nodes, initializers)
    nodes = list(_isolate_float_convs(nodes, initializers))
    outputs = [
        _declare_output(tensor.name)
        for graph in reversed(graphs)
        for tensor in graph.output
        if not tensor.name.startswith(CARRIED_PREFIX)
    ]
    model = onnx.load_from_string(serialize_graph(build_graph(nodes, graphs[0].input, outputs, initializers)))
    helper.set_model_props(model, dict(metadata))
    return model.SerializeToString()


def _convert_weights_to_uint8(nodes: Sequence[NodeProto], initializers: dict[str, np.ndarray]) -> None:
    """Offset the int8 weights and their zero points in place, which changes no result.

    On x86 without VNNI, uint8 x int8 products saturate unless a session option makes this same change.
    """
    cast_weights = {node.input[0] for node in nodes if node.op_type == "Cast"}
    names = {name for name, values in initializers.items() if values.dtype == np.int8} - cast_weights
    for name in names:
        initializers[name] = (initializers[name].astype(np.int16) + _UINT8_OFFSET).astype(np.uint8)
    for node in nodes:
        if node.op_type == "Pad" and node.input[0] in names:
            node.input.append("weight_zero_point")
            initializers["weight_zero_point"] = np.array(_UINT8_OFFSET, np.uint8)


def _isolate_float_convs(
    nodes: Sequence[NodeProto], initializers: Mapping[str, np.ndarray]
) -> Iterator[NodeProto]:
    """Yield `nodes`, with Max(x, x) before each convolution that the build left in float.

    By default ONNX Runtime quantizes one that directly follows DequantizeLinear, and removes an Identity.
    """
    dequantized = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    for node in nodes:
        if node.op_type == "Conv" and node.input[0] in dequantized and node.input[1] in initializers:
            isolated_input = f"{node.output[0]}/input"
            yield helper.make_node("Max", [node.input[0]] * 2, [isolated_input])
            node.input[0] = isolated_input
        yield node


def _prefix_internal_tensors(graph: GraphProto, prefix: str) -> GraphProto:
    interface = {"", *(tensor.name for tensor in (*graph.input, *graph.output))}
    names = [
        *(tensor.name for tensor in graph.initializer),
        *(name for node in graph.node for name in node.output),
    ]
    return rename_tensors(graph, {name: prefix + name for name in names if name not in interface})


def _declare_output(name: str) -> onnx.ValueInfoProto:
    """Return a float output with its rank, which the ONNX checker requires."""
    axes = ("steps", "classes") if name == "logits" else ("channels", "rows", "columns")
    shape: list[int | str] = [1, *(f"{name}_{axis}" for axis in axes)]
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
