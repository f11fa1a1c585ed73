"""Conversions from each stage type to the next."""

import functools

import torch

from ..backends.base import lower_graph
from ..graph.torch_export import export_onnx_graph
from .model import AnyModel, GraphModel, LoweredModel, TorchModel


# A pass and the pass manager convert the same model one after the other.
@functools.lru_cache(maxsize=2)
def export_model(model: TorchModel | GraphModel) -> GraphModel:
    """Trace a `TorchModel` to a float ONNX graph. A `GraphModel` is returned as it is."""
    if isinstance(model, GraphModel):
        return model
    graph = export_onnx_graph(model.network, torch.from_numpy(model.make_example_input()))
    return GraphModel(architecture=model.architecture, spec=model.spec, graph=graph, origin=model)


@functools.lru_cache(maxsize=2)
def lower_model(model: GraphModel, backend: str) -> LoweredModel:
    """Apply the quantization plan, split the graph at its early exit, and serialize it for `backend`."""
    return LoweredModel(
        architecture=model.architecture,
        spec=model.spec,
        backend=backend,
        weight_bits=model.weight_bits,
        files=lower_graph(model.graph, model.plan, backend, model.make_example_input()),
    )


def ensure_lowered(model: AnyModel) -> LoweredModel:
    """Return runnable files for a model at any stage. One without quantized weights is lowered to ONNX."""
    if isinstance(model, LoweredModel):
        return model
    model = export_model(model)
    return lower_model(model, model.backend if model.plan.weights else "onnx")
