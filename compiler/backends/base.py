"""The interface of a backend, and the steps from a float graph to a bundle's model files."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
from onnx import GraphProto

from e2vts.runtime.backends import Tensors
from e2vts.runtime.coded_model import CodedTensor, encode_model

from ..graph.session import create_session
from ..graph.split import CARRIED_PREFIX, split_at_exit
from ..quantization.plan import QuantizationPlan
from . import BACKEND_MODULES


class WeightLayout(NamedTuple):
    """How a backend stores int8 weights: as `values.reshape(shape)[part].transpose(permutation)`."""

    name: str
    """The key in `QuantizationPlan.weights`."""
    shape: tuple[int, ...]
    permutation: tuple[int, ...]
    part: int | slice = slice(None)

    def order_values(self, plan: QuantizationPlan) -> np.ndarray:
        """Return the contiguous array that the serialized model contains."""
        values = plan.weights[self.name].values
        return np.ascontiguousarray(values.reshape(self.shape)[self.part].transpose(self.permutation))


class LoweringResult(NamedTuple):
    model: bytes
    """A file that the backend's inference library loads."""
    layouts: list[WeightLayout]
    """One for each int8 weight tensor in `model`."""


class Backend(Protocol):
    """What a module in `BACKEND_MODULES` defines."""

    def lower_part(self, graph: GraphProto, plan: QuantizationPlan, example: Tensors) -> LoweringResult:
        """Translate `graph`, quantized as `plan` says, or raise `E2vtsError` if it cannot be expressed.

        `example` holds a valid value of each input. The result accepts other heights and widths too. Its
        inputs and outputs keep their names, layouts and types, except that a `CARRIED_PREFIX` tensor that
        is in `plan.activations` is 8-bit.
        """


class Exporter(Protocol):
    """What the module NAME_export beside a backend's module defines."""

    def export_parts(self, parts: Sequence[bytes], metadata: Mapping[str, str], weight_bits: int) -> bytes:
        """Join the decoded files of one model into one file that holds `metadata`.

        Its outputs are those of the last part, then `EVIDENCE` if there is a head. The library's default
        options compute what the runtime's do.
        """


def load_exporter(name: str) -> Exporter:
    """Import the exporter of the backend `name`."""
    return importlib.import_module(f"{BACKEND_MODULES[name]}_export", __package__)


def load_backend(name: str) -> Backend:
    """Import the backend `name`, a key of `BACKEND_MODULES`."""
    return importlib.import_module(BACKEND_MODULES[name], __package__)


def lower_graph(
    graph: GraphProto, plan: QuantizationPlan, backend: str, example_image: np.ndarray
) -> tuple[bytes, ...]:
    """Return the model files for `backend`: one, or the head and tail if `graph` has an early exit."""
    carried = {CARRIED_PREFIX + name: params for name, params in plan.activations.items()}
    plan = replace(plan, activations={**plan.activations, **carried})
    parts = split_at_exit(graph, example_image)
    inputs = {"image": example_image}
    files = []
    for part in parts:
        inputs = {tensor.name: inputs[tensor.name] for tensor in part.input}
        files.append(encode_model_file(load_backend(backend).lower_part(part, plan, inputs), plan))
        if part is not parts[-1]:
            inputs = create_session(part)(inputs)
    return tuple(files)


def encode_model_file(result: LoweringResult, plan: QuantizationPlan) -> bytes:
    """Return `result.model`, as a coded file if `plan` has DCT coefficients for any of its weights."""
    coded_tensors = []
    for layout in result.layouts:
        coded = plan.weights[layout.name].coded
        if coded is None:
            continue
        if isinstance(layout.part, int):  # Only LSTM weights are divided, and their blocks have size 1.
            coded = coded._replace(levels=coded.levels.reshape(layout.shape)[layout.part].reshape(1, -1))
        stored = layout.order_values(plan)
        shape = tuple(stored.shape[layout.permutation.index(axis)] for axis in range(stored.ndim))
        coded_tensors.append(
            CodedTensor(result.model.index(stored.tobytes()), shape, layout.permutation, coded)
        )
    return encode_model(result.model, coded_tensors) if coded_tensors else result.model
