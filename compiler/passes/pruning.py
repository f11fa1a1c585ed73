"""Structured pruning."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from onnx import GraphProto

from e2vts.models.checkpoint import Checkpoint
from e2vts.models.pruning.channel_groups import compute_pruned_widths
from e2vts.models.pruning.nested_slices import extract_slice
from e2vts.runtime.errors import E2vtsError

from ..graph.canonicalization import normalize_graph
from ..pipeline.context import PassContext
from ..pipeline.model import GraphModel, Task, TorchModel, UnprunedGraph
from ..pipeline.results import Report
from ..pipeline.stages import export_model
from ..pruning.channel_groups import ChannelGraph, find_channel_groups
from ..pruning.removal import find_kept_indices, remove_channels
from ..pruning.selection import select_by_l1_norm, select_by_output_error
from ..settings import BuildSettings
from .base import Pass, PassResult
from .export import ensure_exported

_CALIBRATION_INPUT_COUNTS = {"detector": 48, "recognizer": 256}  # Empirical.


@dataclass(frozen=True)
class PruningReport(Report):
    sparsity: float
    filters: dict[str, list[int]]
    """For each channel group: the number of filters kept, and the number in the source."""
    whole_groups: dict[str, str] | None = None
    """For each channel group that cannot be pruned, the reason."""


@dataclass(frozen=True)
class PruningPass(Pass[TorchModel | GraphModel, TorchModel | GraphModel]):
    """Removes the fraction `sparsity` of each channel group's filters. Disabled at sparsity 0.

    A checkpoint with a nested slice at `sparsity` becomes that slice. Any other model is pruned as a
    graph, a checkpoint with slices starting from the nearest wider one.
    """

    sparsity: float
    criterion: str = "error"
    """How the channels are chosen: "error" or "l1"."""
    prunes_onnx: bool = False
    """Whether the pass applies if the source is an ONNX file."""

    name = "prune"
    input_type = (TorchModel, GraphModel)
    is_gated = False

    @classmethod
    def from_settings(cls, settings: BuildSettings, task: Task) -> Self | None:
        sparsity = settings.get_sparsity(task)
        return cls(sparsity, settings.prune_by, settings.has_own_sparsity(task)) if sparsity else None

    def run(
        self, model: TorchModel | GraphModel, context: PassContext
    ) -> PassResult[TorchModel | GraphModel]:
        if isinstance(model, GraphModel):
            if not self.prunes_onnx:
                reason = f"--sparsity leaves an ONNX file whole; --{model.task}-sparsity prunes it"
                return PassResult(model, skip_reason=reason)
            return self._prune_graph(model, context)
        checkpoint = context.source.checkpoint
        assert checkpoint is not None
        if not any(checkpoint.slices):
            return self._prune_graph(ensure_exported(model, context), context)
        return self._prune_nested_checkpoint(model, checkpoint, context)

    def _prune_nested_checkpoint(
        self, model: TorchModel, checkpoint: Checkpoint, context: PassContext
    ) -> PassResult[TorchModel | GraphModel]:
        """Prune only the groups that the slices narrow, so that sizes between slices lie between theirs."""
        dense_widths = checkpoint.network.widths
        widths = compute_pruned_widths(dense_widths, self.sparsity)
        if wider := [trained for trained in checkpoint.slices if trained <= self.sparsity]:
            model = replace(model, network=extract_slice(checkpoint, max(wider)))
        report = PruningReport(self.sparsity, {name: [widths[name], dense_widths[name]] for name in widths})
        if model.network.widths == widths:
            return PassResult(model, report)
        template = export_model(replace(model, network=model.network.create_resized(widths)))
        _, channels = _analyze_model(template)
        graph_widths = {group.name: len(group.channel_ids) for group in channels.groups}
        return PassResult(
            self._prune_graph(ensure_exported(model, context), context, graph_widths).model, report
        )

    def _prune_graph(
        self, model: GraphModel, context: PassContext, widths: Mapping[str, int] | None = None
    ) -> PassResult[TorchModel | GraphModel]:
        graph, channels = _analyze_model(model)
        source_widths = {group.name: len(group.channel_ids) for group in channels.groups}
        blockers = {group.name: group.blocker for group in channels.groups if group.blocker}
        if len(blockers) == len(source_widths):
            reason = next(iter(blockers.values()), "it has no hidden layer")
            raise E2vtsError(f"no channel group can be pruned ({reason}); use --{model.task}-sparsity 0")
        widths = widths or compute_pruned_widths(source_widths, self.sparsity)
        widths = {name: width if name in blockers else widths[name] for name, width in source_widths.items()}
        if self.criterion == "l1":
            is_kept = select_by_l1_norm(graph, channels, widths)
        else:
            inputs = context.datasets.build_calibration_inputs(
                model.spec, _CALIBRATION_INPUT_COUNTS[model.task]
            )
            is_kept = select_by_output_error(graph, channels, widths, inputs)
        kept_filters: dict[str, np.ndarray] = {
            name: find_kept_indices(ids, is_kept) for name, ids in channels.output_ids.items()
        }
        pruned = replace(
            model,
            graph=remove_channels(graph, channels, is_kept),
            unpruned=UnprunedGraph(graph, kept_filters),
        )
        filters = {name: [widths[name], width] for name, width in source_widths.items()}
        return PassResult(pruned, PruningReport(self.sparsity, filters, blockers or None))


def build_pruned_template(model: TorchModel | GraphModel, sparsity: float) -> GraphModel:
    """Return a model with the shapes that `PruningPass` gives at `sparsity`, and with arbitrary weights."""
    if not sparsity:
        return export_model(model)
    if isinstance(model, TorchModel):
        with torch.random.fork_rng(devices=[]):
            network = model.network.create_resized(compute_pruned_widths(model.network.widths, sparsity))
        return export_model(replace(model, network=network))
    graph, channels = _analyze_model(model)
    widths = {group.name: len(group.channel_ids) for group in channels.groups}
    prunable = {group.name: widths[group.name] for group in channels.groups if not group.blocker}
    is_kept = select_by_l1_norm(graph, channels, widths | compute_pruned_widths(prunable, sparsity))
    return replace(model, graph=remove_channels(graph, channels, is_kept))


def _analyze_model(model: GraphModel) -> tuple[GraphProto, ChannelGraph]:
    example = model.make_example_input()
    graph = normalize_graph(model.graph, example)
    return graph, find_channel_groups(graph, example)
