"""The state of a TFLite lowering: which tensor holds each ONNX value, in which layout and precision."""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from onnx import GraphProto, NodeProto

from e2vts.runtime.backends import Tensors
from e2vts.runtime.errors import E2vtsError

from ..graph.editing import TO_NCHW, TO_NHWC, get_consumers, get_initializers
from ..graph.patterns import find_fused_outputs
from ..graph.session import create_session
from ..quantization.plan import QuantizationParams, QuantizationPlan
from .base import WeightLayout
from .tflite_builder import TfliteBuilder, TfliteTensor


def reject_node(node: NodeProto, reason: str) -> NoReturn:
    """Raise the error for an operator that has a rule, but uses a feature that the rule lacks."""
    raise E2vtsError(
        f"TFLite lowering cannot express {node.op_type} node {node.name or node.output[0]!r} with {reason}; "
        "use --backend onnx"
    )


class TfliteContext:
    """Converts between layouts and precisions on demand, so that a rule only states what it needs."""

    def __init__(self, graph: GraphProto, plan: QuantizationPlan, example: Tensors) -> None:
        self.plan = plan
        self.builder = TfliteBuilder()
        self.initializers = get_initializers(graph)
        self.consumers = get_consumers(graph)
        self.fused_outputs = find_fused_outputs(graph)
        values = example | create_session(graph, [node.output[0] for node in graph.node])(example)
        self.shapes = {name: value.shape for name, value in values.items()}
        """The ONNX shape of each activation, for the example input."""
        self.layouts: list[WeightLayout] = []
        self.tensors: dict[str, TfliteTensor] = {}
        self.nhwc_names: set[str] = set()
        """The activations that are NCHW in the graph and NHWC here."""

    def is_int8(self, *names: str) -> bool:
        """Return whether the plan quantizes all these activations."""
        return all(name in self.plan.activations for name in names)

    def get_params(self, name: str, is_int8: bool) -> QuantizationParams | None:
        return self.plan.activations[name] if is_int8 else None

    def convert_tensor(self, name: str, params: QuantizationParams | None, is_nhwc: bool) -> TfliteTensor:
        """Return the value `name`, quantized by `params` or else float, in NHWC or else ONNX's layout."""
        builder = self.builder
        if name in self.initializers:
            return builder.add_constant(self.initializers[name])
        tensor = self.tensors[name]
        if params and tensor.params != params:
            tensor = builder.add_operator(
                "QUANTIZE", [tensor], builder.add_activation(tensor.shape, params), version=2
            )
        if is_nhwc != (name in self.nhwc_names):
            tensor = self.add_transpose(tensor, TO_NHWC if is_nhwc else TO_NCHW)
        if tensor.params and not params:
            tensor = builder.add_operator(
                "DEQUANTIZE", [tensor], builder.add_activation(tensor.shape), version=2
            )
        return tensor

    def convert_feature_map(self, node: NodeProto, is_int8: bool) -> TfliteTensor:
        """Return the first input of `node` in NHWC, with its planned parameters or in float."""
        name = node.input[0]
        if len(self.shapes.get(name, ())) != 4:
            reject_node(node, "an input that is not a computed tensor of rank 4")
        return self.convert_tensor(name, self.get_params(name, is_int8), is_nhwc=True)

    def add_transpose(self, tensor: TfliteTensor, permutation: Sequence[int]) -> TfliteTensor:
        builder = self.builder
        output = builder.add_activation([tensor.shape[axis] for axis in permutation], tensor.params)
        return builder.add_operator(
            "TRANSPOSE", [tensor, builder.add_integers(permutation)], output, version=2
        )

    def add_output(self, name: str, params: QuantizationParams | None, is_nhwc: bool) -> TfliteTensor:
        """Declare the tensor that holds the value `name`."""
        shape = self.shapes[name]
        if is_nhwc:
            self.nhwc_names.add(name)
            shape = tuple(shape[axis] for axis in TO_NHWC)
        self.tensors[name] = self.builder.add_activation(shape, params)
        return self.tensors[name]

    def add_fused_output(self, node: NodeProto, is_int8: bool, is_nhwc: bool) -> tuple[TfliteTensor, int]:
        """Declare the result of `node` and any ReLU after it. Also return the activation function's code."""
        name = self.fused_outputs[node.output[0]]
        functions = schema.ActivationFunctionType
        activation = functions.NONE if name == node.output[0] else functions.RELU
        return self.add_output(name, self.get_params(name, is_int8), is_nhwc), activation

    def add_weights(self, layout: WeightLayout, scales: np.ndarray) -> TfliteTensor:
        """Store int8 weights from the plan."""
        self.layouts.append(layout)
        return self.builder.add_constant(layout.order_values(self.plan), scales)
