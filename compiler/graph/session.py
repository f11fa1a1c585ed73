"""Running and simplifying float graphs with ONNX Runtime."""

import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto, helper

from e2vts.runtime.backends import BackendSettings, Model, Tensors, load_model

from ..threads import get_thread_count
from .editing import OPSET, build_graph, extract_subgraph, get_initializers, make_value_info, serialize_graph

type Shapes = Mapping[str, tuple[int, ...]]

_SHAPE_SUFFIX = "/measured_shape"


def create_session(graph: GraphProto, outputs: Iterable[str] | None = None) -> Model:
    """Return a function that computes the tensors named `outputs`, by default the graph's own outputs.

    The function ignores inputs that those tensors do not depend on.
    """
    if outputs is not None:
        graph = extract_subgraph(graph, outputs)
    run_model = load_model("onnx", serialize_graph(graph), BackendSettings(threads=get_thread_count()))
    input_names = [tensor.name for tensor in graph.input]
    return lambda inputs: run_model({name: inputs[name] for name in input_names})


def create_shape_probe(graph: GraphProto) -> Callable[[Tensors], Shapes]:
    """Return a function that runs `graph`, and returns the shapes of its inputs, constants and nodes."""
    initializers = get_initializers(graph)
    names = [node.output[0] for node in graph.node if node.output[0]]
    probes = [helper.make_node("Shape", [name], [name + _SHAPE_SUFFIX]) for name in names]
    outputs = [make_value_info(name + _SHAPE_SUFFIX, TensorProto.INT64) for name in names]
    session = create_session(build_graph([*graph.node, *probes], graph.input, outputs, initializers))

    def measure_shapes(inputs: Tensors) -> Shapes:
        results = session(inputs)
        shapes = {name: tuple(results[name + _SHAPE_SUFFIX].tolist()) for name in names}
        return shapes | {name: value.shape for name, value in (initializers | inputs).items()}

    return measure_shapes


def simplify_model(model: ModelProto) -> GraphProto:
    """Convert `model` to `OPSET`, and fold its constants and batch norms with portable rewrites only."""
    if next(opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")) != OPSET:
        model = onnx.version_converter.convert_version(model, OPSET)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 4  # Fatal errors only.
    with tempfile.TemporaryDirectory() as directory:
        options.optimized_model_filepath = str(Path(directory) / "model.onnx")
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        graph = onnx.load(options.optimized_model_filepath).graph
    initializers = get_initializers(graph)
    inputs = [tensor for tensor in graph.input if tensor.name not in initializers]
    return build_graph(
        graph.node, inputs, [make_value_info(tensor.name) for tensor in graph.output], initializers
    )


def infer_shapes(graph: GraphProto, example: np.ndarray) -> dict[str, tuple[int, ...]]:
    """Return the shape of every tensor when `example` is the input `image`."""
    probed = GraphProto()
    probed.CopyFrom(graph)
    del probed.output[:]
    probed.output.extend(ValueInfoProto(name=name) for node in graph.node for name in node.output if name)
    values = {"image": example} | get_initializers(graph) | create_session(probed)({"image": example})
    return {name: np.shape(value) for name, value in values.items()}
