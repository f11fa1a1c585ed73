"""TFLite lowering rules for sequences (T, N, C). Their arithmetic is float or dynamically quantized."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from onnx import NodeProto

from ..graph.editing import get_attributes
from ..graph.layers import LSTM_GATE_COUNT
from .base import WeightLayout
from .tflite_builder import TfliteTensor
from .tflite_context import TfliteContext, reject_node

_GATE_ORDER = (0, 2, 3, 1)  # ONNX has input, output, forget, cell; TFLite input, forget, cell, output.
_DEFAULT_LSTM_ATTRIBUTES = {"input_forget": 0, "layout": 0, "activations": [b"Sigmoid", b"Tanh", b"Tanh"] * 2}


def lower_matmul(context: TfliteContext, node: NodeProto) -> None:
    """Emit a 1x1 convolution, since older runtimes give a fully connected layer only one scale."""
    builder = context.builder
    name = node.input[1]
    if name not in context.initializers or context.initializers[name].ndim != 2:
        reject_node(node, "a second operand that is not a constant matrix")
    if len(context.shapes[node.input[0]]) != 3:
        reject_node(node, f"an input of shape {context.shapes[node.input[0]]}, which is not of rank 3")
    sequence = context.convert_tensor(node.input[0], None, is_nhwc=False)
    input_size, output_size = context.initializers[name].shape
    if name in context.plan.weights:
        layout = WeightLayout(name, (output_size, 1, 1, input_size), (0, 1, 2, 3))
        weights = context.add_weights(layout, context.plan.weights[name].scales)
    else:
        weights = builder.add_constant(context.initializers[name].T[:, None, None])
    rows, columns, _ = sequence.shape
    # One of the two leading axes is the batch, of size 1, and the other has a dynamic length.
    leading_shape = [-1, 1] if columns == 1 else [rows, -1]
    image = builder.add_activation((1, rows, columns, input_size))
    product = builder.add_activation((1, rows, columns, output_size))
    builder.add_operator("RESHAPE", [sequence, builder.add_integers([1, *leading_shape, input_size])], image)
    bias = builder.add_constant(np.zeros(output_size, np.float32))
    options = schema.Conv2DOptionsT(schema.Padding.VALID, 1, 1)
    builder.add_operator("CONV_2D", [image, weights, bias], product, options, version=5)
    output = context.add_output(node.output[0], None, is_nhwc=False)
    builder.add_operator("RESHAPE", [product, builder.add_integers([*leading_shape, output_size])], output)


def lower_lstm(context: TfliteContext, node: NodeProto) -> None:
    """Lower a bidirectional LSTM with the Transpose and Reshape that concatenate its two directions."""
    attributes = get_attributes(node)
    if attributes.pop("direction", b"forward") != b"bidirectional":
        reject_node(node, "a single direction")
    if any(node.input[4:]):
        reject_node(node, "sequence lengths, initial states or peepholes")
    hidden_size = attributes.pop("hidden_size")
    for key, value in attributes.items():
        if value != _DEFAULT_LSTM_ATTRIBUTES.get(key):
            reject_node(node, f"{key}={value}")
    transpose = _get_sole_consumer(context, node, "Transpose")
    reshape = transpose and _get_sole_consumer(context, transpose, "Reshape")
    step_count, batch_size, _ = context.shapes[node.input[0]]
    if not (transpose and reshape) or context.shapes[reshape.output[0]] != (
        step_count,
        batch_size,
        2 * hidden_size,
    ):
        reject_node(node, "directions that are not concatenated by a Transpose and a Reshape")
    sequence = context.convert_tensor(node.input[0], None, is_nhwc=False)
    forward = _add_direction(context, node, 0, sequence)
    backward = _add_reverse(context, _add_direction(context, node, 1, _add_reverse(context, sequence)))
    output = context.add_output(reshape.output[0], None, is_nhwc=False)
    context.tensors[transpose.output[0]] = output  # Marks the Transpose as lowered.
    context.builder.add_operator(
        "CONCATENATION", [forward, backward], output, schema.ConcatenationOptionsT(2)
    )


def _get_sole_consumer(context: TfliteContext, node: NodeProto, op_type: str) -> NodeProto | None:
    consumers = context.consumers[node.output[0]]
    return consumers[0] if [consumer.op_type for consumer in consumers] == [op_type] else None


def _add_reverse(context: TfliteContext, sequence: TfliteTensor) -> TfliteTensor:
    builder = context.builder
    inputs = [sequence, builder.add_integers([0])]
    return builder.add_operator("REVERSE_V2", inputs, builder.add_activation(sequence.shape))


def _add_direction(
    context: TfliteContext, node: NodeProto, direction: int, sequence: TfliteTensor
) -> TfliteTensor:
    builder = context.builder
    hidden_size = get_attributes(node)["hidden_size"]
    matrices = []
    for name in node.input[1:3]:
        gates = context.initializers[name].reshape(2 * LSTM_GATE_COUNT, hidden_size, -1)
        for index in (direction * LSTM_GATE_COUNT + gate for gate in _GATE_ORDER):
            if name in context.plan.weights:
                scale = context.plan.weights[name].scales[index : index + 1]
                matrices.append(context.add_weights(WeightLayout(name, gates.shape, (0, 1), index), scale))
            else:
                matrices.append(builder.add_constant(gates[index]))
    biases = np.zeros((LSTM_GATE_COUNT, hidden_size), np.float32)
    if any(node.input[3:]):  # ONNX has separate input and recurrent biases.
        biases = context.initializers[node.input[3]][direction].reshape(2, *biases.shape).sum(0)
    inputs = [
        sequence,
        *matrices,
        *[None] * 3,  # Peephole weights.
        *(builder.add_constant(biases[gate]) for gate in _GATE_ORDER),
        *[None] * 2,  # Projection weights and bias.
        builder.add_variable(1, hidden_size),
        builder.add_variable(1, hidden_size),
        *[None] * 4,  # Layer norm coefficients.
    ]
    options = schema.UnidirectionalSequenceLSTMOptionsT(
        schema.ActivationFunctionType.TANH, timeMajor=True, asymmetricQuantizeInputs=True
    )
    output = builder.add_activation((*sequence.shape[:2], hidden_size))
    return builder.add_operator("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, output, options, version=3)
