from types import SimpleNamespace

import pytest
from support.costs import ESTIMATOR, MODEL_COSTS

from e2vts.runtime.energy.projection import project_benchmark
from e2vts.runtime.stats import PipelineStats


@pytest.mark.parametrize(
    ("word_count", "video_seconds", "expected_duration"),
    [(50, 10, 10), (2500, 10, 20), (50, 0, 0.4)],
    ids=["faster than real time", "slower than real time", "images"],
)
def test_energy_is_idle_power_for_the_duration_plus_the_work(word_count, video_seconds, expected_duration):
    stats = PipelineStats()
    spotter = SimpleNamespace(
        stats=stats, bundle=SimpleNamespace(manifest=SimpleNamespace(model_costs=MODEL_COSTS))
    )

    def run_pass():
        stats.count_work("recognizer", calls=word_count)
        stats.video_seconds += video_seconds
        return word_count

    run_pass()  # A warm-up, which must not count.
    summary = project_benchmark(spotter, run_pass, 2, ESTIMATOR).summary
    core_seconds = word_count * 0.02
    assert summary.is_estimate and summary.idle_watts == pytest.approx(3)
    assert summary.net["joules_per_pass"].mean == pytest.approx(core_seconds, rel=1e-4)
    assert summary.gross["joules_per_pass"].mean == pytest.approx(
        3 * expected_duration + core_seconds, rel=1e-4
    )
    assert summary.stage_fractions == pytest.approx({"recognizer": 1, "other": 0})
