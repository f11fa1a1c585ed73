"""Recovering the accuracy that pruning lost."""

import math
from dataclasses import dataclass, replace
from typing import Self

from ..pipeline.context import PassContext
from ..pipeline.model import GraphModel, Task, TorchModel
from ..pipeline.results import Report
from ..pipeline.stages import export_model
from ..recovery.fine_tuning import fine_tune_model
from ..recovery.least_squares import build_reconstruction_inputs, reconstruct_layers
from ..recovery.objectives import DistillationObjective, can_use_labels
from ..settings import MAX_QUANTIZATION_DROP, BuildSettings
from .base import Pass, PassResult
from .export import ensure_exported
from .pruning import PruningPass


@dataclass(frozen=True)
class RecoveryReport(Report):
    refit_points: float
    """The score after least squares, before fine-tuning."""
    recovery_minutes: float


@dataclass(frozen=True)
class RecoveryPass(Pass[TorchModel | GraphModel, TorchModel | GraphModel]):
    """Reconstructs each layer by least squares, then fine-tunes. Each stage is kept only if it scores higher.

    Skipped if nothing was pruned, and for a checkpoint's trained slice whose drop is within `allowed_drop`.
    """

    pruning: PruningPass
    minutes: float
    """The time budget of fine-tuning."""
    allowed_drop: float
    """Points below the source beyond which fine-tuning is needed."""

    name = "recover"
    input_type = (TorchModel, GraphModel)
    is_cached = True

    @classmethod
    def from_settings(cls, settings: BuildSettings, task: Task) -> Self | None:
        pruning = PruningPass.from_settings(settings, task)
        if pruning is None:
            return None
        reserved_drop = 0 if settings.quantize == "none" else MAX_QUANTIZATION_DROP
        allowed_drop = max(settings.max_drop / 2, settings.max_drop - reserved_drop)
        return cls(pruning, settings.recover, allowed_drop)

    def run(
        self, model: TorchModel | GraphModel, context: PassContext
    ) -> PassResult[TorchModel | GraphModel]:
        if isinstance(model, GraphModel) and model.unpruned is None:
            return PassResult(model, skip_reason="nothing was pruned")
        if isinstance(model, TorchModel) and context.compute_accuracy_drop(model) <= self.allowed_drop:
            return PassResult(model, skip_reason="the checkpoint was trained to be pruned this far")
        model = _reconstruct_if_better(ensure_exported(model, context), context)
        reconstructed_score = context.evaluator.compute_score(model)
        minutes = 0.0
        if self.minutes and context.compute_accuracy_drop(model) > self.allowed_drop:
            objective = DistillationObjective(
                model,
                export_model(context.source.model).graph,
                context.datasets,
                use_labels=can_use_labels(model, context),
            )
            # Training on generated text raises the score on generated text above that on real text, so an
            # early stop would leave real accuracy far below the source's.
            model, minutes = fine_tune_model(model, objective, context, minutes=self.minutes)
        return PassResult(model, RecoveryReport(round(reconstructed_score, 2), round(minutes, 2)))

    def get_failure_hint(self, context: PassContext) -> str:
        """Search, in steps of 0.1, for the highest lower sparsity that needs no fine-tuning."""
        option = f"--{context.source.task}-sparsity"
        alternative = f"recover for longer than {self.minutes:g} minutes, with --data"
        for tenths in range(math.ceil(10 * self.pruning.sparsity - 1e-6) - 1, 0, -1):
            pruned = replace(self.pruning, sparsity=tenths / 10).run(context.source.model, context).model
            model = _reconstruct_if_better(export_model(pruned), context)
            if context.compute_accuracy_drop(model) <= self.allowed_drop:
                return f"{option} {tenths / 10} passes, or {alternative}"
        return f"use {option} 0, or {alternative}"


def _reconstruct_if_better(model: GraphModel, context: PassContext) -> GraphModel:
    if model.unpruned is None:
        return model
    inputs = build_reconstruction_inputs(context.datasets, model.spec)
    graph, _ = reconstruct_layers(model.graph, model.unpruned.graph, model.unpruned.kept_filters, inputs)
    model = replace(model, unpruned=None)
    # On a tie, as when both score 0, the reconstruction is the better start for fine-tuning.
    return min(replace(model, graph=graph), model, key=context.compute_accuracy_drop)
