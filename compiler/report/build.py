"""A build's report: a table for the terminal, `report.json` and `report.html`."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

from e2vts.runtime.bundle.manifest import TargetProfile
from e2vts.targets.costs import create_estimator

from ..pipeline.model import Task
from ..pipeline.results import CompilationResult, EvaluationReport, PassMetrics, SkippedPass
from ..settings import BuildSettings
from .costs import describe_costliest_layers, describe_step
from .html import render_page

REPORT_FORMAT = 1

_ROW = "{:<16}{:>12}{:>12}{:>11}{:>9}{:>15}{:>10}"
_ESTIMATE_COLUMNS = "{:>9}{:>9}"
_SUMMARY_LAYER_COUNT = 3


def _format_interval(interval: list[float]) -> str:
    return f"{interval[0]:.1f} to {interval[1]:.1f}"


def format_metrics_table(
    title: str, rows: Iterable[tuple[str, PassMetrics | SkippedPass]], target: TargetProfile
) -> str:
    """Return a header line, and a line for each (label, metrics) pair."""
    lines = [_ROW.format(title, "parameters", "MACs", "size", "points", "95% interval", "host ms")]
    has_estimates = create_estimator(target) is not None
    if has_estimates:
        lines[0] += _ESTIMATE_COLUMNS.format("est. ms", "est. mJ")
    for label, row in rows:
        if isinstance(row, SkippedPass):
            lines.append(f"  {label:<14}skipped: {row.skipped}")
            continue
        lines.append(
            _ROW.format(
                f"  {label}",
                f"{row.parameters / 1e6:,.2f} M",
                f"{row.macs / 1e6:,.0f} M",
                f"{row.bytes / 1e6:,.2f} MB",
                f"{row.points:.1f}",
                _format_interval(row.interval),
                f"{row.host_ms:.1f}",
            )
        )
        if has_estimates:
            step = describe_step(row, target)
            lines[-1] += _ESTIMATE_COLUMNS.format(f"{step['target_ms']:,.1f}", f"{step['target_mj']:,.1f}")
    return "\n".join(lines)


def format_build_summary(results: Mapping[Task, CompilationResult], target: TargetProfile) -> str:
    sections = []
    for task, result in results.items():
        table = format_metrics_table(task, ((row.step, row) for row in result.steps), target)
        report = result.get_report(EvaluationReport)
        sections.append(
            f"{table}\n"
            f"  Points are {report.metric}, on the validation set: {report.validation_data}.\n"
            f"  Final {report.test_metric}: {report.test_points:.1f} "
            f"(95% interval {_format_interval(report.test_interval)}), on the test set: {report.test_data}."
        )
        if layers := describe_costliest_layers(result, target)[:_SUMMARY_LAYER_COUNT]:
            layer_list = ", ".join(f"{layer['name']} {layer['share']:.0%}" for layer in layers)
            sections[-1] += (
                f"\n  Estimates are for one core of {target.name} with {result.model.backend}. "
                f"The costliest layers are {layer_list}."
            )
    return "\n\n".join(sections)


def write_report(directory: Path, results: Mapping[Task, CompilationResult], settings: BuildSettings) -> None:
    """Write `report.json` and `report.html`. They hold file names but no paths, since users share them."""
    file_names = {
        "detector": Path(settings.detector).name,
        "recognizer": Path(settings.recognizer).name,
        "data": [path.name for path in settings.data],
    }
    report = {
        "format": REPORT_FORMAT,
        "settings": asdict(settings) | file_names,
        "models": {
            task: {
                "architecture": result.model.architecture,
                "backend": result.model.backend,
                "spec": asdict(result.model.spec),
                "steps": [describe_step(step, settings.target) for step in result.steps],
                "costliest_layers": describe_costliest_layers(result, settings.target),
                **result.merge_reports(),
                "samples": result.samples,
            }
            for task, result in results.items()
        },
    }
    (directory / "report.json").write_text(json.dumps(report, indent=1))
    page = render_page(
        "build.html", is_gated=settings.is_gated, estimator=create_estimator(settings.target), **report
    )
    (directory / "report.html").write_bytes(page)
