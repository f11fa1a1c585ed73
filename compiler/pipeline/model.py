"""The three stages of a model under compilation: `TorchModel`, `GraphModel` and `LoweredModel`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from onnx import GraphProto

from e2vts.models.networks import Network
from e2vts.runtime.specs import DetectorSpec, RecognizerSpec

from ..quantization.plan import QuantizationPlan

type Task = Literal["detector", "recognizer"]
type ModelSpec = DetectorSpec | RecognizerSpec

TASKS: tuple[Task, ...] = ("detector", "recognizer")

_SMALL_DETECTOR_INPUT = (1, 128, 192, 3)  # NHWC.


@dataclass(frozen=True, kw_only=True, eq=False)
class BaseModel:
    """The fields that every stage has. Only a `LoweredModel` compares by value, the others by identity."""

    architecture: str
    spec: ModelSpec

    @property
    def task(self) -> Task:
        return "detector" if isinstance(self.spec, DetectorSpec) else "recognizer"

    def make_example_input(self, large: bool = False) -> np.ndarray:
        """Return seeded noise: uint8 (1, H, W, 3) for a detector, float32 (1, C, H, W) for a recognizer.

        `large` selects the size at which reports quote costs: 640x384 pixels, or an aspect ratio of 4.
        """
        rng = np.random.default_rng(0)
        spec = self.spec
        shape = spec.get_reference_shape()
        if isinstance(spec, DetectorSpec):
            return rng.integers(0, 256, shape if large else _SMALL_DETECTOR_INPUT, np.uint8)
        width = shape[-1] if large else spec.width or max(spec.pad_to, 3 * spec.height)
        return rng.standard_normal((*shape[:-1], width), np.float32)


@dataclass(frozen=True, kw_only=True, eq=False)
class TorchModel(BaseModel):
    """A PyTorch network."""

    network: Network


class UnprunedGraph(NamedTuple):
    """The graph that a pruned one was cut from."""

    graph: GraphProto
    kept_filters: Mapping[str, np.ndarray]
    """By the first output of each layer: the indices of the filters that pruning kept."""


@dataclass(frozen=True, kw_only=True, eq=False)
class GraphModel(BaseModel):
    """A float ONNX graph, with the plan by which a backend quantizes it."""

    graph: GraphProto
    origin: TorchModel | None = None
    """The model that `graph` was exported from, before any pruning of the graph. None for an ONNX file."""
    unpruned: UnprunedGraph | None = None
    """Set between pruning and recovery."""
    filter_scales: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For each weight in a DCT subspace, the relative quantization scales (filters,) that keep it there."""
    plan: QuantizationPlan = field(default_factory=QuantizationPlan)
    backend: str = "onnx"
    """The backend that `plan` is evaluated on."""
    weight_bits: int = 8
    """The bit width of the weights in `plan`, 7 or 8."""
    sensitivities: Mapping[str, float] = field(default_factory=dict)
    """For each weight tensor, the output error that its quantization causes. Empty before quantization."""


@dataclass(frozen=True, kw_only=True)
class LoweredModel(BaseModel):
    """The files that a bundle stores for a model."""

    backend: str
    weight_bits: int
    files: tuple[bytes, ...]
    """The whole model, or the head and tail of a detector with an early exit. Each may be DCT-coded."""


type AnyModel = TorchModel | GraphModel | LoweredModel
