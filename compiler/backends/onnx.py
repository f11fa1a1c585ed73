"""The ONNX Runtime backend. It accepts every operator.

Each 8-bit activation passes through QuantizeLinear and DequantizeLinear, and the runtime fuses those with
the operator between them into an integer kernel.
"""

import copy

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto

from e2vts.runtime.backends import Tensors

from ..graph.editing import build_graph, get_attributes, serialize_graph
from ..graph.layers import LSTM_GATE_COUNT
from ..graph.patterns import find_fused_outputs, is_pixel_repetition
from ..graph.session import create_session
from ..graph.split import CARRIED_PREFIX
from ..quantization.plan import QuantizationPlan
from .base import LoweringResult
from .onnx_builder import OnnxBuilder
from .onnx_rewrites import add_packed_stem, add_pixel_repetition, find_packable_stem

_CONTRIB_DOMAIN = "com.microsoft"
_LSTM_INPUT_COUNT = 8  # DynamicQuantizeLSTM takes its scales and zero points after LSTM's own inputs.


def lower_part(graph: GraphProto, plan: QuantizationPlan, example: Tensors) -> LoweringResult:
    """Implements `Backend.lower_part`."""
    return _OnnxLowering(graph, plan, example).lower_graph()


class _OnnxLowering:
    def __init__(self, graph: GraphProto, plan: QuantizationPlan, example: Tensors) -> None:
        self.graph = graph
        self.plan = plan
        self.builder = OnnxBuilder(graph, plan)
        self.fused_outputs = find_fused_outputs(graph)
        self.stem = find_packable_stem(graph, plan)
        upsampled = [
            node.output[0]
            for node in graph.node
            if is_pixel_repetition(node, self.builder.initializers) and node.input[0] in plan.activations
        ]
        self.upsampled_examples = create_session(graph, upsampled)(example) if upsampled else {}
        self.dequantized_inputs: dict[str, str] = {}

    def lower_graph(self) -> LoweringResult:
        builder = self.builder
        inputs = copy.deepcopy(list(self.graph.input))
        outputs = copy.deepcopy(list(self.graph.output))
        for tensor in (*inputs, *outputs):
            if self._is_carried_as_uint8(tensor.name):
                tensor.type.tensor_type.elem_type = TensorProto.UINT8
        for name in (tensor.name for tensor in inputs if tensor.name in self.plan.activations):
            stored = name if self._is_carried_as_uint8(name) else builder.add_quantize(name, name)
            self.dequantized_inputs[name] = builder.add_dequantize(stored, name)
        for node in self.graph.node:
            self._lower_node(node)
        graph = build_graph(builder.nodes, inputs, outputs, builder.initializers)
        _truncate_names(graph)
        return LoweringResult(serialize_graph(graph), builder.layouts)

    def _is_carried_as_uint8(self, name: str) -> bool:
        return name.startswith(CARRIED_PREFIX) and name in self.plan.activations

    def _lower_node(self, original: NodeProto) -> None:
        builder = self.builder
        name = original.output[0]
        if self.stem and name == self.stem.output[0]:
            add_packed_stem(builder, original, self.fused_outputs[name])
            return
        if self.stem and name == self.fused_outputs[self.stem.output[0]]:
            return
        node = copy.deepcopy(original)
        node.input[:] = [self.dequantized_inputs.get(source, source) for source in node.input]
        if name in self.upsampled_examples:
            add_pixel_repetition(builder, original, node.input[0], self.upsampled_examples[name].shape[1])
            return
        if len(node.input) > 1 and node.input[1] in self.plan.weights:
            rules = {
                "Conv": self._quantize_conv,
                "MatMul": self._quantize_matmul,
                "LSTM": self._quantize_lstm,
            }
            rules[node.op_type](original, node)
        builder.nodes.append(node)
        if name not in self.plan.activations or node.op_type == "DequantizeLinear":
            return
        node.output[0] = f"{name}/float"
        if self._is_carried_as_uint8(name):
            builder.add_quantize(node.output[0], name, output=name)
        else:
            builder.add_dequantize(builder.add_quantize(node.output[0], name), name, output=name)

    def _quantize_conv(self, original: NodeProto, node: NodeProto) -> None:
        builder = self.builder
        scales = self.plan.weights[original.input[1]].scales
        values = builder.add_weights(original.input[1], (0, 1, 2, 3))
        if self.plan.is_static(original):
            bias = self.plan.quantize_bias(original, builder.initializers)
            node.input[1:] = builder.add_conv_parameters(values, scales, *bias)
            return
        # A dynamically quantized convolution is slower than a float one. Loading folds these two nodes.
        widened = builder.add_node("Cast", values, to=TensorProto.FLOAT)
        weights = builder.add_node("Mul", widened, builder.add_constant(scales.reshape(-1, 1, 1, 1)))
        node.input[1:] = [
            weights,
            builder.add_constant(self.plan.compute_bias(original, builder.initializers)),
        ]

    def _quantize_matmul(self, original: NodeProto, node: NodeProto) -> None:
        builder = self.builder
        scales = self.plan.weights[original.input[1]].scales
        parameters = [
            builder.add_weights(original.input[1], (1, 0)),
            builder.add_constant(scales),
            builder.add_constant(np.zeros(len(scales), np.int8)),
        ]
        if self.plan.is_static(original):
            node.input[1] = builder.add_node("DequantizeLinear", *parameters, axis=1)
            return
        node.op_type = "DynamicQuantizeMatMul"
        node.domain = _CONTRIB_DOMAIN
        node.input[1:] = parameters

    def _quantize_lstm(self, original: NodeProto, node: NodeProto) -> None:
        builder = self.builder
        hidden_size = get_attributes(node)["hidden_size"]
        parameters = []
        for index in (1, 2):
            weights = self.plan.weights[original.input[index]]
            direction_count = len(weights.scales) // LSTM_GATE_COUNT
            shape = (direction_count, LSTM_GATE_COUNT * hidden_size, weights.values.shape[-1])
            node.input[index] = builder.add_weights(original.input[index], (0, 2, 1), shape)
            scales = weights.scales.repeat(hidden_size).reshape(shape[:2])
            parameters += [
                builder.add_constant(scales),
                builder.add_constant(np.zeros(scales.shape, np.int8)),
            ]
        node.input.extend([""] * (_LSTM_INPUT_COUNT - len(node.input)) + parameters)
        node.op_type = "DynamicQuantizeLSTM"
        node.domain = _CONTRIB_DOMAIN
        attributes = [attribute for attribute in node.attribute if attribute.name != "layout"]
        del node.attribute[:]
        node.attribute.extend(attributes)


def _truncate_names(graph: GraphProto) -> None:
    """Number the internal tensors in place, since names take a tenth of a small coded file."""
    names = {name: name for name in ("", *(tensor.name for tensor in (*graph.input, *graph.output)))}
    for node in graph.node:
        node.name = ""
        for tensors in (node.input, node.output):
            tensors[:] = [names.setdefault(name, f"t{len(names)}") for name in tensors]
    for tensor in graph.initializer:
        tensor.name = names[tensor.name]
