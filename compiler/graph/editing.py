"""Inspecting and editing ONNX graphs. Only `set_attribute` modifies its argument.

Graphs are passed around as protobufs, which can be pickled and serialized as they are. `onnx_ir` does the
edits that must follow edges.
"""

import copy
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

OPSET = 17
"""The version of the default operator set in every graph. Imported models are converted to it."""
IR_VERSION = 8
"""The ONNX file format version that was released with `OPSET`."""
TO_NHWC = (0, 2, 3, 1)
"""The permutation of an NCHW tensor's axes."""
TO_NCHW = (0, 3, 1, 2)
"""The permutation of an NHWC tensor's axes."""

_GRAPH_NAME = "e2vts"


def get_initializers(graph: GraphProto) -> dict[str, np.ndarray]:
    """Return the graph's constant tensors by name."""
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}


def get_attributes(node: NodeProto) -> dict[str, Any]:
    """Return the attributes that `node` sets, without defaults. Strings are `bytes`."""
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def get_consumers(graph: GraphProto) -> dict[str, list[NodeProto]]:
    """Return the nodes that read each tensor, in graph order. Any other name maps to an empty list."""
    consumers: dict[str, list[NodeProto]] = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            consumers[name].append(node)
    return consumers


def make_value_info(name: str, element_type: int = TensorProto.FLOAT) -> ValueInfoProto:
    """Declare a graph input or output of any shape."""
    return helper.make_tensor_value_info(name, element_type, None)


def build_graph(
    nodes: Sequence[NodeProto],
    inputs: Iterable[ValueInfoProto],
    outputs: Sequence[ValueInfoProto],
    initializers: Mapping[str, np.ndarray],
) -> GraphProto:
    """Build a graph from topologically sorted `nodes`, dropping whatever `outputs` do not depend on."""
    inputs = list(inputs)
    # Initializers are declared as inputs here, so that only those still in use are copied.
    declared = [*inputs, *map(make_value_info, initializers)]
    skeleton = ir.serde.deserialize_graph(helper.make_graph(nodes, _GRAPH_NAME, declared, outputs))
    live_graph = ir.convenience.extract(skeleton, skeleton.inputs, skeleton.outputs)
    live_names = {value.name for node in live_graph for value in node.outputs if value.name}
    live_nodes = [node for node in nodes if live_names.intersection(node.output)]
    used_names = dict.fromkeys(
        value.name for node in live_graph.all_nodes() for value in node.inputs if value and value.name
    )
    tensors = [
        numpy_helper.from_array(np.asarray(initializers[name]), name)
        for name in used_names
        if name in initializers
    ]
    live_inputs = [tensor for tensor in inputs if tensor.name in used_names]
    return helper.make_graph(live_nodes, _GRAPH_NAME, live_inputs, outputs, tensors)


def extract_subgraph(graph: GraphProto, outputs: Iterable[str]) -> GraphProto:
    """Return the part of `graph` that computes the float tensors named `outputs`."""
    return build_graph(graph.node, graph.input, [*map(make_value_info, outputs)], get_initializers(graph))


def rename_tensors(graph: GraphProto, new_names: Mapping[str, str]) -> GraphProto:
    """Return a copy of `graph` in which each key of `new_names` is replaced by its value."""
    editable = ir.serde.deserialize_graph(copy.deepcopy(graph))  # Its initializers share the protobuf.
    values = ir.convenience.create_value_mapping(editable)
    ir.convenience.rename_values([values[name] for name in new_names], list(new_names.values()))
    return ir.serde.serialize_graph(editable)


def serialize_graph(graph: GraphProto) -> bytes:
    """Return the content of an `.onnx` file."""
    custom_domains = sorted({node.domain for node in graph.node} - {""})
    opsets = [helper.make_opsetid("", OPSET), *(helper.make_opsetid(domain, 1) for domain in custom_domains)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()


def set_attribute(node: NodeProto, name: str, value: Any) -> None:
    """Replace an attribute that `node` has, in place."""
    next(entry for entry in node.attribute if entry.name == name).CopyFrom(helper.make_attribute(name, value))
