"""Energy statistics of a benchmark, and their presentation as a table."""

import statistics
from collections import Counter

from ..errors import E2vtsError
from .results import BenchmarkResult, BenchmarkRun, EnergySummary, Measurement, Statistic
from .trace import EnergyIntegral, PowerTrace

_THROTTLING_LABELS = {True: "YES; check the supply and the cooling", False: "no", None: "unknown"}


def summarize_energy(measurement: Measurement, trace: PowerTrace) -> BenchmarkResult:
    """Integrate `trace` over the idle interval and each run of `measurement`."""
    runs = measurement.runs
    idle_start, idle_end = measurement.idle
    shortest_interval = min(idle_end - idle_start, *(run.end - run.start for run in runs))
    if trace.period > shortest_interval:
        raise E2vtsError(
            f"{trace.meter} has one reading in {trace.period:.3g} s, which cannot resolve an interval of "
            f"{shortest_interval:.3g} s; log more often, or measure a longer input with a longer --idle"
        )
    idle_energy = trace.integrate_energy(idle_start, idle_end)
    idle_watts = idle_energy.joules / (idle_end - idle_start)
    energies = [trace.integrate_energy(run.start, run.end) for run in runs]
    durations = [run.end - run.start for run in runs]
    live_durations = durations
    if trace.is_estimate:  # A live source cannot be read faster than real time, so the board idles meanwhile.
        live_durations = [max(run.end - run.start, run.video_seconds) for run in runs]
        energies = [
            energy._replace(joules=energy.joules + idle_watts * (live - duration))
            for energy, live, duration in zip(energies, live_durations, durations, strict=True)
        ]
    cpu_seconds = sum(run.cpu_seconds for run in runs)
    stage_seconds = sum((Counter(run.stages) for run in runs), Counter[str]())
    stage_fractions = {name: seconds / cpu_seconds for name, seconds in stage_seconds.most_common()}
    summary = EnergySummary(
        meter=trace.meter,
        is_estimate=trace.is_estimate,
        idle_watts=idle_watts,
        gap_seconds=idle_energy.gap_seconds + sum(energy.gap_seconds for energy in energies),
        cpu_seconds_per_pass=cpu_seconds / sum(run.passes for run in runs),
        gross=_compute_statistics(runs, live_durations, energies, baseline_watts=0.0),
        net=_compute_statistics(runs, live_durations, energies, baseline_watts=idle_watts),
        stage_fractions=stage_fractions | {"other": max(0, 1 - sum(stage_fractions.values()))},
    )
    return BenchmarkResult(summary, measurement, trace)


def _compute_statistics(
    runs: list[BenchmarkRun], durations: list[float], energies: list[EnergyIntegral], baseline_watts: float
) -> dict[str, Statistic | None]:
    joules = [
        energy.joules - baseline_watts * duration
        for energy, duration in zip(energies, durations, strict=True)
    ]

    def compute_ratio(denominators: list[float]) -> Statistic | None:
        pairs = zip(joules, denominators, strict=True)
        return _compute_mean_and_std([value / denominator for value, denominator in pairs if denominator])

    return {
        "joules_per_pass": compute_ratio([run.passes for run in runs]),
        "joules_per_video_second": compute_ratio([run.video_seconds for run in runs]),
        "joules_per_frame": compute_ratio([run.frames for run in runs]),
        "joules_per_word": compute_ratio([run.words for run in runs]),
        "mean_watts": compute_ratio(durations),
        "peak_watts": _compute_mean_and_std([energy.peak_watts - baseline_watts for energy in energies]),
    }


def _compute_mean_and_std(values: list[float]) -> Statistic | None:
    if not values:
        return None
    return Statistic(statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else 0.0)


def _format_statistic(statistic: Statistic) -> str:
    return f"{statistic.mean:.4g} ± {statistic.deviation:.2g}"


def format_table(result: BenchmarkResult) -> str:
    """Render `result` for a terminal."""
    summary = result.summary
    suffix = " (estimate)" if summary.is_estimate else ""
    lines = [
        f"Energy by {summary.meter}, over {len(result.measurement.runs)} repeats",
        "",
        f"{'':<26}{'gross' + suffix:<22}net of idle{suffix}",
    ]
    for name, gross in summary.gross.items():
        net = summary.net[name]
        if gross and net:
            label = name.replace("_", " ").replace("video second", "second of video")
            lines.append(f"{label:<26}{_format_statistic(gross):<22}{_format_statistic(net)}")
    fractions = ", ".join(f"{name} {fraction:.0%}" for name, fraction in summary.stage_fractions.items())
    lines += [
        "",
        f"idle: {summary.idle_watts:.3g} W{suffix}",
        f"net energy by stage, apportioned by CPU time: {fractions}",
        f"throttled: {_THROTTLING_LABELS[result.measurement.throttled]}",
    ]
    if summary.gap_seconds:
        lines.append(f"gaps: {summary.gap_seconds:.1f} s without readings were interpolated")
    return "\n".join(lines)
