"""Layer-wise reconstruction: solving each layer of a student graph to reproduce its teacher's output."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from onnx import GraphProto, NodeProto
from scipy.sparse.linalg import LinearOperator, cg
from torch import Tensor
from torch.nn import functional

from e2vts.runtime.specs import DetectorSpec, RecognizerSpec

from ..graph.canonicalization import find_bias_name
from ..graph.editing import build_graph, get_attributes, get_consumers, get_initializers
from ..graph.layers import LSTM_GATE_COUNT, is_plain_lstm
from ..pipeline.datasets import BuildDatasets
from ..progress import track_progress
from .interpreter import GraphInterpreter, Values
from .torch_operators import get_padding

Projection = Callable[[Tensor], Tensor]
"""Maps weights onto a linear subspace."""

# Input counts are empirical: more do not raise the score.
_SCENE_COUNT = 96
_WORD_COUNT = 384
_WORD_ASPECT = 4  # Width over height, for a recognizer with a dynamic width.
_SAMPLE_COUNT = 16_000  # Equations for each layer: a few times the largest filter's weight count.
_RIDGE = 2e-3  # Relative to the mean input variance. Empirical.
_BATCH_SIZE = 8
_MAX_ITERATIONS = 100  # Of conjugate gradients. Empirical.


class LinearLayer(NamedTuple):
    """A node whose output, or for an LSTM whose gates, is an affine function of its input."""

    node: NodeProto
    bias: str
    output: str
    """The tensor that includes the bias, and the shortcut if there is one."""
    shortcut: str | None = None
    """For the last layer of a residual block: the tensor that is added to its result."""


class Reconstruction(NamedTuple):
    graph: GraphProto
    filter_scales: dict[str, np.ndarray]
    """For each projected weight tensor: the factors (filters,) whose removal leaves it in the subspace."""


def build_reconstruction_inputs(datasets: BuildDatasets, spec: DetectorSpec | RecognizerSpec) -> Tensor:
    """Return one batch of training inputs, all of the same size."""
    if isinstance(spec, DetectorSpec):
        inputs = datasets.build_calibration_inputs(spec, _SCENE_COUNT)
    else:
        spec = replace(spec, width=spec.width or _WORD_ASPECT * spec.height)
        inputs = datasets.build_calibration_inputs(spec, _WORD_COUNT)
    return torch.from_numpy(np.concatenate(inputs))


def find_linear_layers(graph: GraphProto) -> dict[str, LinearLayer]:
    """Return the 2D convolutions, linear layers and plain LSTMs of a canonical graph, by first output."""
    initializers = get_initializers(graph)
    consumers = get_consumers(graph)
    layers = {}
    computed = {"image"}
    for node in graph.node:
        name = node.output[0]
        rank = {"Conv": 4, "MatMul": 2, "LSTM": 3}.get(node.op_type)
        if rank and node.input[1] in initializers and initializers[node.input[1]].ndim == rank:
            bias = find_bias_name(node, consumers[name], initializers)
            has_explicit_padding = get_attributes(node).get("auto_pad", b"NOTSET") in (b"NOTSET", b"VALID")
            is_added = [consumer.op_type for consumer in consumers[name]] == ["Add"]
            if bias and node.op_type == "MatMul":
                layers[name] = LinearLayer(node, bias, consumers[name][0].output[0])
            elif bias and node.op_type == "Conv" and has_explicit_padding:
                shortcut = (
                    next(iter(computed.intersection(consumers[name][0].input)), None) if is_added else None
                )
                layers[name] = LinearLayer(
                    node, bias, consumers[name][0].output[0] if shortcut else name, shortcut
                )
            elif bias and is_plain_lstm(node):
                layers[name] = LinearLayer(node, bias, name)
        computed.update(node.output)
    return layers


@torch.no_grad()
def reconstruct_layers(
    student: GraphProto,
    teacher: GraphProto,
    kept_filters: Mapping[str, np.ndarray],
    inputs: Tensor,
    project: Projection | None = None,
    projected_weights: Collection[str] = (),
) -> Reconstruction:
    """Refit the layers of `student` to reproduce those of `teacher`, a wider graph with the same names.

    `kept_filters` holds the indices of each layer's filters in the teacher, by its first output; a layer
    without an entry has all. Each layer is solved by ridge regression during one pass over `inputs`, so it
    also corrects the layers before it. The convolutions in `projected_weights` are solved within the
    subspace of `project`.
    """
    example = inputs[:1].numpy()
    interpreter = GraphInterpreter(student, example)
    teacher_interpreter = GraphInterpreter(teacher, example)
    interpreter.supports_batches &= teacher_interpreter.supports_batches
    batches = interpreter.split_batch(inputs, _BATCH_SIZE)
    layers = {
        name: layer
        for name, layer in find_linear_layers(student).items()
        if get_attributes(layer.node).get("group", 1) == 1
    }
    samples = _sample_teacher(teacher_interpreter, layers, kept_filters, batches)
    constants = interpreter.constants
    filter_scales = {}
    states = [{"image": batch} for batch in batches]
    for index, node in enumerate(track_progress(interpreter.nodes, "solving layers")):
        layer = layers.get(node.output[0])
        if layer and node.op_type == "LSTM":
            _solve_lstm(layer, constants, states, samples.pop(node.output[0]))
        elif layer and node.op_type == "MatMul":
            _solve_matmul(layer, constants, states, samples.pop(node.output[0]))
        elif layer:
            projection = project if node.input[1] in projected_weights else None
            scales = _solve_conv(layer, constants, states, samples.pop(node.output[0]), projection)
            if scales is not None:
                filter_scales[node.input[1]] = scales.numpy()
        for values in states:
            interpreter.run_node(index, values)
            interpreter.release_inputs(index, values)
    initializers = {name: tensor.contiguous().numpy() for name, tensor in constants.items()}
    return Reconstruction(
        build_graph(student.node, student.input, student.output, initializers), filter_scales
    )


class _Sample(NamedTuple):
    """The teacher's values for one layer and one batch, at random positions."""

    positions: tuple[Tensor, ...]
    """One index vector for each axis of the output but the channels'."""
    targets: Tensor
    """(positions, filters), or for an LSTM (directions, positions, gates * hidden)."""
    previous_states: Tensor | None = None
    """For an LSTM: (directions, positions, hidden)."""


def _sample_teacher(
    teacher: GraphInterpreter,
    layers: Mapping[str, LinearLayer],
    kept_filters: Mapping[str, np.ndarray],
    batches: tuple[Tensor, ...],
) -> dict[str, list[_Sample]]:
    generator = torch.Generator().manual_seed(0)
    layers_by_output = {layer.output: layer for layer in layers.values()}
    samples = defaultdict(list)

    def sample_positions(shape: torch.Size) -> tuple[Tensor, ...]:
        flat = torch.randperm(shape.numel(), generator=generator)[: _SAMPLE_COUNT // len(batches)]
        return torch.unravel_index(flat, shape)

    for batch in track_progress(batches, "running the unpruned model"):
        for node, values in teacher.iter_nodes(batch):
            layer = layers_by_output.get(node.output[0])
            if layer is None:
                continue
            name = layer.node.output[0]
            output = values[layer.output]
            if node.op_type == "LSTM":
                positions = sample_positions(values[node.input[0]].shape[:2])
                sample = _sample_lstm(node, teacher.constants, values, positions, kept_filters.get(name))
            else:
                output = output.movedim(1, -1) if layer.node.op_type == "Conv" else output
                positions = sample_positions(output.shape[:-1])
                sample = _Sample(positions, output[positions][:, kept_filters.get(name, slice(None))])
            samples[name].append(sample)
    return samples


def _sample_lstm(
    node: NodeProto,
    constants: Values,
    values: Values,
    positions: tuple[Tensor, ...],
    kept_units: np.ndarray | None,
) -> _Sample:
    weights, recurrence, bias = (constants[name] for name in node.input[1:4])
    states = functional.pad(values[node.output[0]], (0, 0, 0, 0, 0, 0, 1, 1))
    steps, examples = positions
    targets = []
    previous_states = []
    for direction in range(len(weights)):
        previous = states[steps + 2 * direction, direction, examples]
        gates = values[node.input[0]][positions] @ weights[direction].T + previous @ recurrence[direction].T
        gates = (gates + bias[direction].view(2, -1).sum(0)).unflatten(1, (LSTM_GATE_COUNT, -1))
        units = slice(None) if kept_units is None else kept_units[direction]
        targets.append(gates[:, :, units].flatten(1))
        previous_states.append(previous[:, units])
    return _Sample(positions, torch.stack(targets), torch.stack(previous_states))


def compute_gram_matrix(inputs: Tensor) -> Tensor:
    """Return the Gram matrix of the centered `inputs` (samples, channels), with the ridge term added."""
    centered = inputs - inputs.mean(0)
    gram = centered.T @ centered
    gram.diagonal().add_(_RIDGE * (1 + 10 * len(gram) / len(inputs)) * gram.diagonal().mean() + 1e-9)
    return gram


def _solve_ridge(inputs: Tensor, targets: Tensor, prior: Tensor, gram: Tensor | None = None) -> Tensor:
    """Return the weights (out, in) that map centered `inputs` to `targets`, regularized toward `prior`."""
    gram = compute_gram_matrix(inputs) if gram is None else gram
    moments = (inputs - inputs.mean(0)).T @ (targets - inputs @ prior.T)
    return prior + torch.linalg.solve(gram.double(), moments.double()).T.float()


def _project_by_output_error(weights: Tensor, gram: Tensor, project: Projection) -> Tensor:
    """Return the weights in the subspace that minimize the output error, for inputs with this Gram matrix."""

    def multiply_by_gram(flat: np.ndarray) -> np.ndarray:
        return project(torch.from_numpy(flat).view_as(weights) @ gram).flatten().numpy()

    operator = LinearOperator((weights.numel(),) * 2, multiply_by_gram, dtype=np.float32)
    right_side = multiply_by_gram(weights.flatten().numpy())
    solution, _ = cg(operator, right_side, project(weights).flatten().numpy(), maxiter=_MAX_ITERATIONS)
    return project(torch.from_numpy(solution).view_as(weights))


def _extract_patches(
    node: NodeProto, features: Tensor, kernel: torch.Size, positions: tuple[Tensor, ...]
) -> Tensor:
    """Return the input (positions, channels * height * width) of a convolution at each output position."""
    attributes = get_attributes(node)
    windows = functional.pad(features, get_padding(attributes))
    dilations = attributes.get("dilations", (1, 1))
    for axis, stride in enumerate(attributes.get("strides", (1, 1))):
        windows = windows.unfold(2 + axis, dilations[axis] * (kernel[axis] - 1) + 1, stride)
    return windows[..., :: dilations[0], :: dilations[1]].movedim(1, 3)[positions].flatten(1)


def _solve_conv(
    layer: LinearLayer,
    constants: Values,
    states: list[Values],
    samples: list[_Sample],
    project: Projection | None,
) -> Tensor | None:
    """Update the layer's entries in `constants`. With `project`, return its filter scales."""
    node = layer.node
    shape = constants[node.input[1]].shape
    batch_patches = []
    batch_targets = []
    for values, (positions, targets, _) in zip(states, samples, strict=True):
        batch_patches.append(_extract_patches(node, values[node.input[0]], shape[2:], positions))
        batch_targets.append(
            targets - values[layer.shortcut].movedim(1, -1)[positions] if layer.shortcut else targets
        )
    patches = torch.cat(batch_patches)
    targets = torch.cat(batch_targets)
    gram = compute_gram_matrix(patches)
    weights = _solve_ridge(patches, targets, constants[node.input[1]].flatten(1), gram)
    scales = None
    if project:
        # A layer's coefficients share one quantization step, so its filters are given one norm.
        scales = weights.norm(dim=1).clamp(min=1e-6)
        weights = _project_by_output_error(weights / scales[:, None], gram, project) * scales[:, None]
    constants[node.input[1]] = weights.reshape(shape)
    constants[layer.bias] = targets.mean(0) - weights @ patches.mean(0)
    return scales


def _gather_inputs(node: NodeProto, states: list[Values], samples: list[_Sample]) -> Tensor:
    pairs = zip(states, samples, strict=True)
    return torch.cat([values[node.input[0]][sample.positions] for values, sample in pairs])


def _solve_matmul(
    layer: LinearLayer, constants: Values, states: list[Values], samples: list[_Sample]
) -> None:
    name = layer.node.input[1]
    inputs = _gather_inputs(layer.node, states, samples)
    targets = torch.cat([sample.targets for sample in samples])
    weights = _solve_ridge(inputs, targets, constants[name].T)
    constants[name] = weights.T
    constants[layer.bias] = targets.mean(0) - weights @ inputs.mean(0)


def _solve_lstm(layer: LinearLayer, constants: Values, states: list[Values], samples: list[_Sample]) -> None:
    """Regress the teacher's gates on the student's input and on the teacher's previous hidden state."""
    sequence = _gather_inputs(layer.node, states, samples)
    gates = torch.cat([sample.targets for sample in samples], 1)
    previous_states = torch.cat([sample.previous_states for sample in samples], 1)  # type: ignore[misc]
    weights, recurrence, bias = (constants[name] for name in layer.node.input[1:4])
    for direction, (targets, previous) in enumerate(zip(gates, previous_states, strict=True)):
        # The two parts have unrelated scales, and the ridge term is relative to the mean variance.
        scale = (sequence.var(0).mean() / previous.var(0).mean().clamp(min=1e-12)).sqrt().clamp(min=1e-6)
        inputs = torch.cat([sequence, previous * scale], 1)
        solution = _solve_ridge(
            inputs, targets, torch.cat([weights[direction], recurrence[direction] / scale], 1)
        )
        weights[direction] = solution[:, : sequence.shape[1]]
        recurrence[direction] = solution[:, sequence.shape[1] :] * scale
        bias[direction] = functional.pad(targets.mean(0) - solution @ inputs.mean(0), (0, targets.shape[1]))
