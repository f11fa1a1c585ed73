"""Deciding which activations are 8-bit, and which of them share quantization parameters."""

from collections.abc import Collection, Mapping, Sequence

from onnx import GraphProto, NodeProto

from ..graph.editing import get_attributes, get_consumers, get_initializers
from ..graph.layers import iter_layers
from ..graph.patterns import find_fused_outputs
from .plan import QuantizationParams

_RANGE_PRESERVING_OPS = {"MaxPool", "Transpose", "Resize"}
_REQUANTIZING_OPS = {"Add", "AveragePool", "Concat", "GlobalAveragePool", "LeakyRelu", "Mul", "ReduceMean"}
_MAX_LOGIT = 8.0  # The sigmoid is within 0.0004 of its limit beyond this.
_SIGMOID_PARAMS = QuantizationParams(1 / 256, 0)  # TFLite's int8 LOGISTIC requires these.


def find_range_sources(graph: GraphProto, float_weights: Collection[str] = ()) -> dict[str, str]:
    """Map each tensor that should be 8-bit to the tensor whose calibrated range it uses.

    The input of every Conv and MatMul is 8-bit, and so is a Conv's output, unless the layer's weights are
    in `float_weights`. Other operators stay in 8 bits if all their inputs are. An LSTM's input stays in
    float, and so does a Sigmoid's output unless it multiplies an 8-bit tensor.
    """
    consumers = get_consumers(graph)
    fused_outputs = find_fused_outputs(graph)
    int8_weights = {layer.name for layer in iter_layers(graph)} - set(float_weights)
    sources: dict[str, str] = {}
    for node in graph.node:
        op_type = node.op_type
        output = fused_outputs[node.output[0]]
        if op_type == "DequantizeLinear":
            sources[output] = output
        elif op_type in ("Conv", "MatMul") and node.input[1] in int8_weights:
            sources.setdefault(node.input[0], node.input[0])
            if op_type == "Conv":  # A MatMul accumulates straight to float, for exact confidences.
                sources[output] = output
        elif op_type in _RANGE_PRESERVING_OPS and node.input[0] in sources:
            if not any(consumer.op_type == "LSTM" for consumer in consumers[output]):
                sources[output] = sources[node.input[0]]
        elif op_type in _REQUANTIZING_OPS and all(name in sources for name in node.input):
            if get_attributes(node).get("keepdims", 1):
                sources[output] = output
        elif op_type == "Sigmoid" and node.input[0] in sources and _has_int8_mul(consumers[output], sources):
            sources[output] = output
    return sources


def _has_int8_mul(nodes: Sequence[NodeProto], int8_tensors: Collection[str]) -> bool:
    return any(node.op_type == "Mul" and any(name in int8_tensors for name in node.input) for node in nodes)


def compute_activation_params(
    graph: GraphProto, sources: Mapping[str, str], ranges: Mapping[str, tuple[float, float]]
) -> dict[str, QuantizationParams]:
    """Return the parameters of each key of `sources`, given the (low, high) range of each of its values."""
    consumers = get_consumers(graph)
    initializers = get_initializers(graph)
    producers = {name: node for node in graph.node for name in node.output}

    def compute_params(name: str) -> QuantizationParams:
        producer = producers.get(name)
        if producer and producer.op_type == "DequantizeLinear":
            scale, zero_point = (initializers[parameter] for parameter in producer.input[1:])
            return QuantizationParams(float(scale), int(zero_point))
        if producer and producer.op_type == "Sigmoid":
            return _SIGMOID_PARAMS
        low, high = ranges[name]
        if {consumer.op_type for consumer in consumers[name]} == {"Sigmoid"}:
            return QuantizationParams.from_range(max(low, -_MAX_LOGIT), min(high, _MAX_LOGIT))
        return QuantizationParams.from_range(low, high)

    return {name: compute_params(source) for name, source in sources.items()}


def compute_int8_input_fraction(graph: GraphProto) -> float:
    """Return the fraction of convolutions whose input would come directly from an int8 kernel."""
    fused_outputs = find_fused_outputs(graph)
    int8_tensors = find_range_sources(graph)
    int8_outputs = set()
    for node in graph.node:
        if node.op_type in {"Conv", *_RANGE_PRESERVING_OPS, *_REQUANTIZING_OPS}:
            activations = node.input if node.op_type in _REQUANTIZING_OPS else node.input[:1]
            if all(name in int8_tensors for name in activations):
                int8_outputs.add(fused_outputs[node.output[0]])
    convs = [node for node in graph.node if node.op_type == "Conv"]
    return sum(node.input[0] in int8_outputs for node in convs) / max(1, len(convs))
