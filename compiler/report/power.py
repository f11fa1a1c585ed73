"""A plot of a benchmark's power trace, with the pipeline's stages under it."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from e2vts.runtime.energy.results import BenchmarkResult


def plot_power(result: BenchmarkResult, path: Path) -> None:
    """Write the plot in the format of `path`'s suffix. Time runs from the start of the idle interval."""
    trace = result.trace
    measurement = result.measurement
    origin = measurement.idle[0]
    figure = Figure((11, 5), layout="constrained")
    power_axes, stage_axes = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    style = "steps-pre" if trace.is_averaged else "default"
    power_axes.plot(
        np.subtract(trace.times, origin), trace.watts, drawstyle=style, color="black", linewidth=1
    )
    power_axes.axhline(result.summary.idle_watts, linestyle=":", color="grey", label="idle")
    for run in measurement.runs:
        power_axes.axvline(run.start - origin, color="lightgrey")
    power_axes.set(
        title=f"Power by {result.summary.meter}",
        ylabel="watts (estimate)" if result.summary.is_estimate else "watts",
        ylim=(0, None),
        xlim=(0, measurement.runs[-1].end - origin),
    )
    power_axes.legend(loc="lower right")
    spans_by_stage = defaultdict(list)
    for name, start, end in measurement.spans:
        spans_by_stage[name].append((start - origin, end - start))
    for row, spans in enumerate(spans_by_stage.values()):
        stage_axes.broken_barh(spans, (row - 0.4, 0.8), color=f"C{row}", linewidth=0)
    stage_axes.set_yticks(range(len(spans_by_stage)), list(spans_by_stage))
    stage_axes.set_xlabel("seconds")
    figure.savefig(path, dpi=110)
