"""The CE-Text paper's DCT pruning, with fine-tuning inside the remaining subspace."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from onnx import GraphProto
from torch import Tensor

from ..compression.dct import PAPER_BLOCK_SIDE, build_low_frequency_basis
from ..graph.canonicalization import normalize_graph
from ..graph.editing import get_attributes
from ..graph.layers import find_head_tensors, iter_layers
from ..graph.session import infer_shapes
from ..pipeline.context import PassContext
from ..pipeline.model import GraphModel, Task, TorchModel
from ..pipeline.results import Report
from ..recovery.fine_tuning import fine_tune_model
from ..recovery.least_squares import build_reconstruction_inputs, reconstruct_layers
from ..recovery.objectives import DistillationObjective
from ..settings import BuildSettings
from .base import Pass, PassResult
from .export import ensure_exported

_ALLOWED_DROP = 0.5  # Points below the pass's input at which fine-tuning stops. Empirical.


@dataclass(frozen=True)
class DctProjectionReport(Report):
    dct_alpha: float
    projected_points: float
    """The score after projection and least squares, before fine-tuning."""
    subspace_minutes: float


@dataclass(frozen=True)
class DctProjectionPass(Pass[TorchModel | GraphModel, GraphModel]):
    """Projects weights onto their low DCT frequencies, and fine-tunes them under that constraint.

    Applies to the ungrouped convolutions, except for output heads and those on globally pooled features.
    Enabled by a numeric `--dct`.
    """

    alpha: float
    """The fraction of frequencies to remove, between 0 and 1."""
    minutes: float
    """The time budget of fine-tuning."""

    name = "dct subspace"
    input_type = (TorchModel, GraphModel)
    is_cached = True
    failure_hint = "use a smaller --dct ALPHA or --dct auto, or --recover for longer with --data"

    @classmethod
    def from_settings(cls, settings: BuildSettings, task: Task) -> Self | None:
        return None if isinstance(settings.dct, str) else cls(settings.dct, settings.recover)

    def run(self, model: TorchModel | GraphModel, context: PassContext) -> PassResult[GraphModel]:
        model = ensure_exported(model, context)
        allowed_drop = context.compute_accuracy_drop(model) + _ALLOWED_DROP
        example = model.make_example_input()
        teacher = normalize_graph(model.graph, example)
        inputs = build_reconstruction_inputs(context.datasets, model.spec)
        graph, filter_scales = reconstruct_layers(
            teacher, teacher, {}, inputs, self.project_weight, _find_projected_weights(teacher, example)
        )
        model = replace(model, graph=graph, filter_scales=filter_scales)
        projected_score = context.evaluator.compute_score(model)
        minutes = 0.0
        if self.minutes and context.compute_accuracy_drop(model) > allowed_drop:
            objective = DistillationObjective(model, teacher, context.datasets)
            model, minutes = fine_tune_model(
                model,
                objective,
                context,
                minutes=self.minutes,
                stop_drop=allowed_drop,
                project=self.project_weight,
            )
        return PassResult(
            model, DctProjectionReport(self.alpha, round(projected_score, 2), round(minutes, 2))
        )

    def project_weight(self, weight: Tensor) -> Tensor:
        """Project each whole block of the flattened `weight`. A final partial block is unchanged."""
        basis = weight.new_tensor(build_low_frequency_basis(self.alpha))
        block_size = basis.shape[1]
        values = weight.flatten().clone()
        blocks = values[: len(values) // block_size * block_size].view(-1, block_size)
        blocks.copy_(blocks @ basis.T @ basis)
        return values.view(weight.shape)


def _find_projected_weights(graph: GraphProto, example: np.ndarray) -> set[str]:
    shapes = infer_shapes(graph, example)
    head_tensors = find_head_tensors(graph)
    return {
        name
        for node, name, weights in iter_layers(graph)
        if node.op_type == "Conv"
        and get_attributes(node).get("group", 1) == 1
        and weights.size >= PAPER_BLOCK_SIDE**2
        and node.output[0] not in head_tensors
        and shapes[node.input[0]][2:] != (1, 1)
    }
