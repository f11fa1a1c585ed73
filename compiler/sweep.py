"""Accuracy against cost, over a range of sparsities."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from e2vts.runtime.bundle.manifest import TargetProfile
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.files import write_atomically

from .pipeline.manager import compile_models
from .pipeline.model import TASKS, Task
from .pipeline.results import EvaluationReport, PassMetrics
from .report.build import format_metrics_table
from .report.costs import describe_step
from .report.html import encode_figure_uri, render_page
from .settings import BuildSettings

logger = logging.getLogger("e2vts")

SPARSITIES = (0.0, 0.3, 0.5, 0.6, 0.7)
"""From the dense model to the default sparsity."""


@dataclass(frozen=True)
class SweepPoint:
    task: Task
    sparsity: float
    metrics: PassMetrics
    """Of the finished model."""
    metric_name: str
    passes_gate: bool

    def to_json(self, target: TargetProfile) -> dict[str, Any]:
        return describe_step(self.metrics, target) | {
            "model": self.task,
            "sparsity": self.sparsity,
            "passes": self.passes_gate,
            "metric": self.metric_name,
        }


def run_sweep(settings: BuildSettings, page_path: Path) -> list[SweepPoint]:
    """Compile at `SPARSITIES` and those of `settings`, and write an HTML page with a JSON file beside it.

    The gate is not enforced, so the page also shows the sparsities that fail it.
    """
    if settings.max_latency is not None:
        raise E2vtsError("--sweep tries its own sparsities, so it cannot be combined with --max-latency")
    points = []
    for sparsity in sorted({*SPARSITIES, *map(settings.get_sparsity, TASKS)}):
        logger.info("sparsity %g", sparsity)
        # A model's own sparsity is swept too, since only that prunes an ONNX file.
        overrides: dict[str, Any] = {
            f"{task}_sparsity": sparsity for task in TASKS if settings.has_own_sparsity(task)
        }
        swept_settings = replace(settings, sparsity=sparsity, enforce_gate=False, **overrides)
        for task, result in compile_models(swept_settings).items():
            source, *_, final = result.metrics
            passes_gate = source.points - final.points <= settings.max_drop
            points.append(
                SweepPoint(task, sparsity, final, result.get_report(EvaluationReport).metric, passes_gate)
            )
    rows = [point.to_json(settings.target) for point in points]
    plot = encode_figure_uri(_plot_sweep(rows, settings.target))
    write_atomically(page_path, render_page("sweep.html", rows=rows, plot=plot, settings=settings))
    write_atomically(page_path.with_suffix(".json"), json.dumps(rows, indent=1).encode())
    return points


def format_sweep_summary(points: Sequence[SweepPoint], target: TargetProfile) -> str:
    """Return a table for each task, with a row for each sparsity."""
    return "\n".join(
        format_metrics_table(
            task, ((str(point.sparsity), point.metrics) for point in points if point.task == task), target
        )
        for task in TASKS
    )


def _plot_sweep(rows: Sequence[dict[str, Any]], target: TargetProfile) -> Figure:
    has_estimates = rows[0]["target_ms"] is not None
    label = f"estimated milliseconds on {target.name}" if has_estimates else "host milliseconds"
    figure = Figure((10, 3.6), layout="constrained")
    for axes, task in zip(figure.subplots(1, 2), TASKS, strict=True):
        task_rows = [row for row in rows if row["model"] == task]
        positions = [(row["target_ms" if has_estimates else "host_ms"], row["points"]) for row in task_rows]
        axes.plot(*zip(*positions, strict=True), "o-")
        for row, position in zip(task_rows, positions, strict=True):
            axes.annotate(f"{row['sparsity']:g}", position, (5, 5), textcoords="offset points")
        axes.set(title=task, xlabel=label, ylabel=task_rows[0]["metric"], xlim=(0, None))
        axes.margins(0.15)
    return figure
