"""Emitting the nodes and constants of a quantized ONNX graph."""

from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, helper

from ..graph.editing import get_initializers
from ..quantization.plan import QuantizationPlan
from .base import WeightLayout


class OnnxBuilder:
    """Collects nodes in order. Methods take and return tensor names."""

    def __init__(self, graph: GraphProto, plan: QuantizationPlan) -> None:
        self.plan = plan
        self.initializers = get_initializers(graph)
        self.nodes: list[NodeProto] = []
        self.layouts: list[WeightLayout] = []

    def add_node(self, op_type: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        output = output or f"e2vts/tensor{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [output], **attributes))
        return output

    def add_constant(self, value: np.ndarray) -> str:
        name = f"e2vts/constant{len(self.initializers)}"
        self.initializers[name] = value
        return name

    def add_integers(self, *values: int) -> str:
        return self.add_constant(np.array(values, np.int64))

    def add_reshape(self, tensor: str, *shape: int) -> str:
        """In `shape`, 0 copies the input's dimension and -1 is inferred."""
        return self.add_node("Reshape", tensor, self.add_integers(*shape))

    def add_weights(
        self, name: str, permutation: tuple[int, ...], shape: tuple[int, ...] | None = None
    ) -> str:
        """Store the plan's int8 weights `name`, reshaped to `shape` if it is given, and then transposed."""
        layout = WeightLayout(name, shape or self.plan.weights[name].values.shape, permutation)
        self.layouts.append(layout)
        return self.add_constant(layout.order_values(self.plan))

    def add_conv_parameters(
        self, values: str, scales: np.ndarray, bias: np.ndarray, bias_scales: np.ndarray
    ) -> list[str]:
        """Return the dequantized weights and bias from which ONNX Runtime forms a QLinearConv."""
        zero_points = self.add_constant(np.zeros(len(scales), np.int8))
        return [
            self.add_node("DequantizeLinear", values, self.add_constant(scales), zero_points, axis=0),
            self.add_node(
                "DequantizeLinear", self.add_constant(bias), self.add_constant(bias_scales), axis=0
            ),
        ]

    def add_quantize(self, tensor: str, activation: str, output: str | None = None) -> str:
        """Convert `tensor` to uint8 with the plan's parameters for `activation`."""
        return self.add_node("QuantizeLinear", tensor, *self._add_params(activation), output=output)

    def add_dequantize(self, tensor: str, activation: str, output: str | None = None) -> str:
        """Convert the uint8 `tensor` to float with the plan's parameters for `activation`."""
        return self.add_node("DequantizeLinear", tensor, *self._add_params(activation), output=output)

    def _add_params(self, activation: str) -> tuple[str, str]:
        """Equal values share one initializer."""
        scale, zero_point = self.plan.activations[activation]
        scale_name = f"e2vts/scale{scale}"
        zero_point_name = f"e2vts/zero_point{zero_point}"
        self.initializers[scale_name] = np.array(scale, np.float32)
        self.initializers[zero_point_name] = np.array(zero_point, np.uint8)
        return scale_name, zero_point_name
