"""Pricing a whole graph on each core that has a cost table."""

import math
from collections import Counter
from typing import NamedTuple

from e2vts.runtime.cost.counting import count_pixels
from e2vts.runtime.cost.tables import ModelCost, UnitCycles, compute_total_cycles
from e2vts.runtime.filters.early_exit import EVIDENCE
from e2vts.targets.costs import load_core_tables

from ..graph.patterns import find_fused_outputs
from ..graph.session import create_shape_probe
from ..pipeline.model import GraphModel
from ..pipeline.results import LayerCost
from .operators import Precisions, count_node_work, count_reshape_work

_FLOAT_BYTES = 4


class _Workload(NamedTuple):
    """The work of each node, for an input of `pixel_count` pixels."""

    pixel_count: int
    node_work: list[Counter[str]]


class NetworkWork:
    """The work of `model` at its two example inputs, from which that of any size is interpolated.

    Attributes:
        shapes: The shape of each tensor, for the large example input.
    """

    def __init__(self, model: GraphModel) -> None:
        self._model = model
        self._precisions = Precisions(model.plan.weights, model.plan.activations)
        self._workloads = []
        measure_shapes = create_shape_probe(model.graph)
        for example in (model.make_example_input(), model.make_example_input(large=True)):
            self.shapes = measure_shapes({"image": example})
            pixel_count = count_pixels(model.task, example.shape)
            self._workloads.append(
                _Workload(pixel_count, count_node_work(model.graph, self._precisions, self.shapes))
            )

    def compute_cycles(self, backend: str) -> dict[str, float]:
        """Return each core's cycles for the large example input, without an early exit."""
        return {
            cpu: round(sum(self._compute_part_cycles(self._workloads[-1], table.operators[backend])))
            for cpu, table in load_core_tables().items()
        }

    def list_layer_costs(self, backend: str) -> list[LayerCost]:
        """Return the cost of each node that has one, in graph order."""
        tables = load_core_tables()
        return [
            LayerCost(
                node.name or node.output[0],
                node.op_type,
                {
                    cpu: round(compute_total_cycles(table.operators[backend], work))
                    for cpu, table in tables.items()
                },
            )
            for node, work in zip(self._model.graph.node, self._workloads[-1].node_work, strict=True)
            if work
        ]

    def build_model_cost(self, backend: str) -> ModelCost:
        """Return the manifest's record, whose units are those of `runtime.cost.counting.count_inferences`."""
        tables = load_core_tables()
        return ModelCost(
            cycles={cpu: self._fit_unit_cycles(table.operators[backend]) for cpu, table in tables.items()},
            weight_bytes=sum(self._get_size(tensor.name) for tensor in self._model.graph.initializer),
            activation_bytes_per_pixel=round(self._find_peak_bytes() / self._workloads[-1].pixel_count, 1),
        )

    def _compute_part_cycles(self, workload: _Workload, operator_cycles: UnitCycles) -> list[float]:
        """Return the cycles of the whole graph, or of its head and its tail."""
        graph = self._model.graph
        output_names = {tensor.name for tensor in graph.output}
        head_tensors = {EVIDENCE} if EVIDENCE in output_names else output_names
        parts = [Counter(calls=1) for _ in range(1 + (EVIDENCE in output_names))]
        for node, work in reversed(list(zip(graph.node, workload.node_work, strict=True))):
            if head_tensors.isdisjoint(node.output):
                parts[-1].update(work)
            else:
                head_tensors.update(node.input)
                parts[0].update(work)
        return [compute_total_cycles(operator_cycles, part) for part in parts]

    def _fit_unit_cycles(self, operator_cycles: UnitCycles) -> UnitCycles:
        small, large = self._workloads
        unit_cycles = {}
        parts = zip(
            *(self._compute_part_cycles(workload, operator_cycles) for workload in self._workloads),
            strict=True,
        )
        for prefix, (small_cycles, large_cycles) in zip(("", "tail_"), parts, strict=False):
            # A model with a fixed input size has only a cost for each call.
            pixel_cycles = (large_cycles - small_cycles) / (large.pixel_count - small.pixel_count or 1)
            unit_cycles[f"{self._model.task}.{prefix}pixels"] = round(pixel_cycles, 3)
            unit_cycles[f"{self._model.task}.{prefix}calls"] = round(
                large_cycles - pixel_cycles * large.pixel_count
            )
        reshape_cycles = compute_total_cycles(
            operator_cycles, count_reshape_work(sum(large.node_work, Counter()))
        )
        return unit_cycles | {
            f"{self._model.task}.reshaped_pixels": round(reshape_cycles / large.pixel_count, 3)
        }

    def _get_size(self, name: str) -> int:
        """Return the bytes of the tensor `name`, for the large example input."""
        is_int8 = name in self._precisions.activations or name in self._precisions.weights
        return math.prod(self.shapes.get(name, ())) * (1 if is_int8 else _FLOAT_BYTES)

    def _find_peak_bytes(self) -> int:
        """Return the largest total size of the tensors that are live while a convolution runs."""
        graph = self._model.graph
        constants = {tensor.name for tensor in graph.initializer}
        fused_outputs = find_fused_outputs(graph)
        live_names = {tensor.name for tensor in graph.output}
        peak_bytes = 0
        for node in reversed(graph.node):
            live_names = live_names.difference(node.output).union(node.input) - constants
            if node.op_type == "Conv":
                peak_bytes = max(
                    peak_bytes, sum(map(self._get_size, {*live_names, fused_outputs[node.output[0]]}))
                )
        return peak_bytes
