"""Running an ONNX graph on PyTorch tensors, with gradients and with any batch size."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from onnx import GraphProto, NodeProto, ValueInfoProto, helper
from torch import Tensor

from e2vts.runtime.backends import Model

from ..graph.editing import get_attributes, get_initializers
from ..graph.layers import is_plain_lstm
from ..graph.session import create_session
from .torch_operators import OPERATORS, resolve_shape

Values = dict[str, Tensor]

_BATCH_TOLERANCE = 1e-3  # Relative to a tensor's peak: kernels round differently at each batch size.


class _BatchAxis(NamedTuple):
    """Where a Reshape that was exported for one example puts the batch."""

    axis: int
    is_merged: bool
    """Whether the axis also holds another dimension, such as time."""


class GraphInterpreter:
    """Executes a canonical graph node by node.

    A node without an entry in `OPERATORS` runs in ONNX Runtime, and passes no gradient.
    """

    def __init__(self, graph: GraphProto, example: np.ndarray) -> None:
        """`example` is a random value of `image`, with a batch size of 1."""
        self.graph = graph
        self.nodes = list(graph.node)
        self.constants = {name: torch.tensor(value) for name, value in get_initializers(graph).items()}
        self.output_names = [tensor.name for tensor in graph.output]
        self._attributes = [get_attributes(node) for node in self.nodes]
        self._inputs = [list(node.input) for node in self.nodes]
        self._sessions: dict[int, Model] = {}
        self._batch_axes: dict[int, _BatchAxis] = {}
        last_uses = {name: index for index, names in enumerate(self._inputs) for name in names}
        self._expiring = [
            {name for name in names if last_uses[name] == index} - {"image", *self.output_names}
            for index, names in enumerate(self._inputs)
        ]
        self.supports_batches = self._probe_batches(torch.from_numpy(example))

    @property
    def nondifferentiable_ops(self) -> list[str]:
        """The types of the nodes that run in ONNX Runtime."""
        return sorted({self.nodes[index].op_type for index in self._sessions})

    def copy_constants(self, device: torch.device) -> Values:
        """Return `self.constants` in a new dictionary, with the float tensors on `device`."""
        return {
            name: tensor.to(device) if tensor.is_floating_point() else tensor
            for name, tensor in self.constants.items()
        }

    def split_batch(self, images: Tensor, batch_size: int) -> tuple[Tensor, ...]:
        """Split `images` into batches of at most `batch_size`, or of 1 if the graph requires that."""
        return images.split(batch_size if self.supports_batches else 1)

    def run_batch(
        self, images: Tensor, constants: Mapping[str, Tensor], feature_axes: Mapping[str, int]
    ) -> tuple[Values, list[Tensor]]:
        """Return the outputs for `images`, with `constants` in place of `self.constants`, and features.

        `feature_axes` holds each feature tensor's channel axis by name. A feature is (positions, channels).
        """
        results = []
        for batch in self.split_batch(images, len(images)):
            values = {"image": batch}
            for index in range(len(self.nodes)):
                self.run_node(index, values, constants)
                self.release_inputs(index, values, feature_axes.keys())
            results.append(values)
        outputs = {name: torch.cat([values[name] for values in results]) for name in self.output_names}
        return outputs, [
            torch.cat([values[name].movedim(axis, -1).flatten(0, -2) for values in results])
            for name, axis in feature_axes.items()
        ]

    def iter_nodes(self, images: Tensor) -> Iterator[tuple[NodeProto, Values]]:
        """Run one batch from `split_batch`. Yield each node, and values with its inputs and outputs."""
        values = {"image": images}
        for index, node in enumerate(self.nodes):
            self.run_node(index, values)
            yield node, values
            self.release_inputs(index, values)

    def release_inputs(self, index: int, values: Values, kept_names: Iterable[str] = ()) -> None:
        """Remove from `values` what no node after node `index` reads, other than `kept_names`."""
        for name in self._expiring[index].difference(kept_names):
            values.pop(name, None)

    def run_node(self, index: int, values: Values, constants: Mapping[str, Tensor] | None = None) -> None:
        """Add the outputs of node `index` to `values`."""
        node = self.nodes[index]
        constants = constants or self.constants
        inputs: list[Any] = [values.get(name, constants.get(name)) for name in self._inputs[index]]
        if index in self._batch_axes and self.supports_batches:
            values[node.output[0]] = _reshape_batch(
                inputs[0], inputs[1], self._batch_axes[index], len(values["image"])
            )
            return
        if index not in self._sessions:
            try:
                if node.domain or node.op_type not in OPERATORS:
                    raise NotImplementedError
                if node.op_type == "LSTM" and not (
                    is_plain_lstm(node) and self._uses_only_first_output(node)
                ):
                    raise NotImplementedError
                values[node.output[0]] = OPERATORS[node.op_type](self._attributes[index], *inputs)
                return
            except NotImplementedError:
                pass
        values |= self._run_in_onnx_runtime(index, inputs)

    def _uses_only_first_output(self, node: NodeProto) -> bool:
        return not any(name and name in names for names in self._inputs for name in node.output[1:])

    def _run_in_onnx_runtime(self, index: int, inputs: list[Any]) -> Values:
        node = self.nodes[index]
        tensors = {name: tensor for name, tensor in zip(node.input, inputs, strict=True) if name}
        arrays = {
            name: (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)
            for name, tensor in tensors.items()
        }
        if index not in self._sessions:
            declared = [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), None)
                for name, array in arrays.items()
            ]
            outputs = [ValueInfoProto(name=name) for name in node.output if name]
            self._sessions[index] = create_session(helper.make_graph([node], "node", declared, outputs))
        return {
            name: torch.tensor(array, device=inputs[0].device if array.dtype == np.float32 else None)
            for name, array in self._sessions[index](arrays).items()
        }

    @torch.no_grad()
    def _probe_batches(self, example: Tensor) -> bool:
        """Find each Reshape's batch axis, and return whether a batch gives its examples' own outputs."""
        self.supports_batches = False
        examples = [example, example.flip(1, 2, 3)]
        singles = [{"image": image} for image in examples]
        for index in range(len(self.nodes)):
            for values in singles:
                self.run_node(index, values)
        self.supports_batches = True
        batch = {"image": torch.cat(examples)}
        try:
            for index, node in enumerate(self.nodes):
                source = node.input[0] if node.input else ""
                if (
                    node.op_type == "Reshape"
                    and source in batch
                    and batch[source].shape != singles[0][source].shape
                ):
                    self._batch_axes[index] = _find_batch_axis(batch[source], singles[0][node.output[0]])
                self.run_node(index, batch)
        except Exception as error:  # PyTorch and ONNX Runtime raise unrelated types for mismatched shapes.
            logging.getLogger("e2vts").debug("the graph takes one example at a time: %s", error)
            return False
        return all(
            _is_close(batch[name], torch.cat([values[name] for values in singles]))
            for name in self.output_names
        )


def _is_close(actual: Tensor, expected: Tensor) -> bool:
    return actual.shape == expected.shape and bool(
        (actual - expected).abs().max() <= _BATCH_TOLERANCE * expected.abs().max()
    )


def _find_batch_axis(pair: Tensor, first_output: Tensor) -> _BatchAxis:
    """Return the axis to double so that a Reshape of two examples contains the first one's output."""
    for axis, size in sorted(enumerate(first_output.shape), key=lambda item: item[1] > 1):
        shape = list(first_output.shape)
        shape[axis] *= 2
        candidate = pair.reshape(shape)
        leading_half = candidate.narrow(axis, 0, size)
        even_elements = candidate.unflatten(axis, (size, 2)).select(axis + 1, 0)
        if _is_close(leading_half, first_output) or _is_close(even_elements, first_output):
            return _BatchAxis(axis, size > 1)
    raise ValueError(f"a Reshape to {tuple(first_output.shape)} has no batch axis")


def _reshape_batch(tensor: Tensor, shape: Tensor, batch_axis: _BatchAxis, batch_size: int) -> Tensor:
    sizes = resolve_shape(tensor, shape.tolist())
    if not batch_axis.is_merged:
        sizes[batch_axis.axis] = batch_size
    elif -1 not in sizes:
        sizes[batch_axis.axis] = -1
    return tensor.reshape(sizes)
