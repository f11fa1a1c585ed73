"""A benchmark's result for a board that is not this machine, estimated from the work that was counted."""

from collections import Counter
from collections.abc import Callable

from ..cost.estimator import BoardEstimator
from ..spotter import Spotter
from .recorder import get_unix_time
from .results import BenchmarkResult, BenchmarkRun, Measurement
from .summary import summarize_energy
from .trace import PowerTrace

_READINGS_PER_INTERVAL = 12  # Any count integrates exactly, since the power is constant in an interval.


def project_benchmark(
    spotter: Spotter, run_pass: Callable[[], int], repeat_count: int, estimator: BoardEstimator
) -> BenchmarkResult:
    """Return an idle interval and `repeat_count` passes, on the estimated timeline of the target.

    `run_pass` is as for `run_benchmark`. Video takes at least its own duration, as a live source would.
    """
    stats = spotter.stats
    runs: list[BenchmarkRun] = []
    origin = get_unix_time()
    for _ in range(repeat_count):
        initial_work = Counter(stats.work)
        initial_frame_count = stats.frame_count
        initial_video_seconds = stats.video_seconds
        word_count = run_pass()
        cycles = estimator.compute_stage_cycles(
            stats.work - initial_work, spotter.bundle.manifest.model_costs
        )
        stages = {stage: estimator.estimate_core_seconds(count).typical for stage, count in cycles.items()}
        core_seconds = sum(stages.values())
        stages.pop("other", None)  # The summary derives it from the remainder.
        video_seconds = stats.video_seconds - initial_video_seconds
        start = runs[-1].end if runs else origin
        end = start + estimator.estimate_duration(core_seconds, video_seconds)
        frame_count = stats.frame_count - initial_frame_count
        runs.append(BenchmarkRun(start, end, core_seconds, 1, word_count, frame_count, video_seconds, stages))
    duration = runs[0].end - runs[0].start
    name = f"an estimate for {estimator.target.name} from a simulation of its core"
    trace = PowerTrace(name, duration / _READINGS_PER_INTERVAL, is_estimate=True, is_averaged=True)
    intervals = [(origin - duration, origin, 0.0), *((run.start, run.end, run.cpu_seconds) for run in runs)]
    for start, end, core_seconds in intervals:
        for index in reversed(range(_READINGS_PER_INTERVAL)):
            trace.times.append(end - (end - start) * index / _READINGS_PER_INTERVAL)
            trace.watts.append(estimator.estimate_joules(core_seconds, end - start) / (end - start))
    return summarize_energy(Measurement(None, (origin - duration, origin), runs, []), trace)
