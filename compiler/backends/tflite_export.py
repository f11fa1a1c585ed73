"""Joining a model's TFLite files into one, with metadata."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from .tflite_builder import serialize_flatbuffer


def export_parts(parts: Sequence[bytes], metadata: Mapping[str, str], weight_bits: int) -> bytes:
    """Implements `Exporter.export_parts`."""
    model, *later_parts = (schema.ModelT.InitFromPackedBuf(part) for part in parts)
    for part in later_parts:
        _append_part(model, part)
    model.metadata = []
    for name, value in metadata.items():
        model.metadata.append(schema.MetadataT(name=name, buffer=len(model.buffers)))
        model.buffers.append(schema.BufferT(data=np.frombuffer(value.encode(), np.uint8)))
    return serialize_flatbuffer(model)


def _append_part(model: Any, part: Any) -> None:
    """Add the operators of `part` to `model`, and connect its inputs to the outputs of the same names."""
    (graph,) = model.subgraphs
    (part_graph,) = part.subgraphs
    outputs = {graph.tensors[index].name: int(index) for index in graph.outputs}
    new_indices = {int(index): outputs.pop(part_graph.tensors[index].name) for index in part_graph.inputs}
    for index, tensor in enumerate(part_graph.tensors):
        if index not in new_indices:
            new_indices[index] = len(graph.tensors)
            if tensor.buffer:  # Buffer 0 stands for no data.
                tensor.buffer += len(model.buffers)
            graph.tensors.append(tensor)
    for operator in part_graph.operators:
        operator.opcodeIndex += len(model.operatorCodes)
        operator.inputs = [new_indices[index] if index >= 0 else index for index in operator.inputs]
        operator.outputs = [new_indices[index] for index in operator.outputs]
        graph.operators.append(operator)
    graph.outputs = [*(new_indices[index] for index in part_graph.outputs), *outputs.values()]
    model.buffers += part.buffers
    model.operatorCodes += part.operatorCodes
