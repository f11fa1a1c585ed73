"""Running a workload repeatedly while a meter records the power."""

import time
from collections import Counter
from collections.abc import Callable

from ..cost.estimator import BoardEstimator
from ..spotter import Spotter
from ..stats import PipelineStats
from .meters.pmic import THROTTLED_NOW_MASK, read_throttling_flags
from .projection import project_benchmark
from .recorder import UNIX_OFFSET, get_unix_time, record_power
from .results import BenchmarkResult, BenchmarkRun, Measurement
from .summary import summarize_energy

_MIN_READING_COUNT = 12  # Per interval, so that one missing reading stays under the 10% gap limit.
_MAX_SPAN_COUNT = 20_000  # Keeps the JSON under about 1 MB.


def run_benchmark(
    spotter: Spotter,
    run_pass: Callable[[], int],
    meter_spec: str,
    repeat_count: int,
    idle_seconds: float | None,
) -> BenchmarkResult:
    """Measure the idle power for at least `idle_seconds`, and then `repeat_count` runs.

    `run_pass` reads the inputs once with `spotter`, and returns the word count. Without a meter, and on
    another machine than the bundle's target, the result is estimated from the work that is counted.
    """
    stats = spotter.stats
    estimator = BoardEstimator.from_manifest(spotter.bundle.manifest)
    flags_before = read_throttling_flags()
    with record_power(meter_spec, spotter.bundle.manifest.target.power) as recording:
        if recording.trace.is_estimate and estimator and not estimator.is_this_machine():
            return project_benchmark(spotter, run_pass, repeat_count, estimator)
        min_seconds = _MIN_READING_COUNT * recording.trace.period
        idle_start = get_unix_time()
        time.sleep(max(idle_seconds or 0, min_seconds))
        idle_end = get_unix_time()
        stats.spans = []
        runs = [_measure_run(stats, run_pass, min_seconds) for _ in range(repeat_count)]
    spans = [
        (name, round(start + UNIX_OFFSET, 4), round(end + UNIX_OFFSET, 4))
        for name, start, end in stats.spans[:_MAX_SPAN_COUNT]
    ]
    stats.spans = None
    throttled = _detect_throttling(flags_before, read_throttling_flags())
    return summarize_energy(Measurement(throttled, (idle_start, idle_end), runs, spans), recording.trace)


def _measure_run(stats: PipelineStats, run_pass: Callable[[], int], min_seconds: float) -> BenchmarkRun:
    """Call `run_pass` at least once, and until `min_seconds` have elapsed."""
    initial_frame_count = stats.frame_count
    initial_video_seconds = stats.video_seconds
    initial_stage_seconds = Counter(stats.cpu_seconds)
    start = get_unix_time()
    cpu_start = time.process_time()
    word_count = 0
    pass_count = 0
    while not pass_count or get_unix_time() - start < min_seconds:
        word_count += run_pass()
        pass_count += 1
    return BenchmarkRun(
        start=start,
        end=get_unix_time(),
        cpu_seconds=time.process_time() - cpu_start,
        passes=pass_count,
        words=word_count,
        frames=stats.frame_count - initial_frame_count,
        video_seconds=stats.video_seconds - initial_video_seconds,
        stages=dict(Counter(stats.cpu_seconds) - initial_stage_seconds),
    )


def _detect_throttling(flags_before: int | None, flags_after: int | None) -> bool | None:
    """Return whether throttling was active at either end, or a since-boot flag was set in between."""
    if flags_before is None or flags_after is None:
        return None
    return bool((flags_before | flags_after) & THROTTLED_NOW_MASK or flags_after & ~flags_before)
