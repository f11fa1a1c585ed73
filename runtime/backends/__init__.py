"""Inference libraries. Each is a module with `load_model(content: bytes, settings) -> Model`."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

Tensors = dict[str, "np.ndarray"]
Model = Callable[[Tensors], Tensors]
"""Maps named inputs to named outputs."""
DetectorModel = Callable[[Tensors], Tensors | None]
"""A `Model` that returns None if it exits early."""

BACKENDS = ("onnx", "tflite")


@dataclass(frozen=True)
class BackendSettings:
    threads: int = 1
    full_range_weights: bool = False
    """Whether int8 weights use all 8 bits, which some x86 instructions cannot multiply exactly."""


def load_model(backend: str, content: bytes, settings: BackendSettings) -> Model:
    """Load a serialized model with `backend`, one of `BACKENDS`. The result is thread-safe."""
    return importlib.import_module(f".{backend}", __name__).load_model(content, settings)
