import json
from dataclasses import replace

import pytest

from e2vts.runtime import E2vtsError
from e2vts.runtime.energy.results import BenchmarkRun, Measurement
from e2vts.runtime.energy.summary import format_table, summarize_energy
from e2vts.runtime.energy.trace import PowerTrace

TRACE = PowerTrace("counter", 1, is_averaged=True, times=[1, 2, 3, 4, 5, 6], watts=[2, 2, 5, 5, 7, 7])
MEASUREMENT = Measurement(
    throttled=False,
    idle=(0, 2),
    runs=[
        BenchmarkRun(
            start, start + 2, 2.0, passes=2, words=4, frames=10, video_seconds=0, stages={"detect": 1.5}
        )
        for start in (2, 4)
    ],
    spans=[("detect", 2.0, 3.5)],
)


def test_net_energy_subtracts_idle_power():
    summary = summarize_energy(MEASUREMENT, TRACE).summary
    assert summary.idle_watts == 2
    assert summary.gross["joules_per_pass"].mean == 6
    assert summary.net["joules_per_word"].mean == 2
    assert summary.net["mean_watts"].deviation == pytest.approx(2**0.5)
    assert summary.net["joules_per_video_second"] is None
    assert summary.stage_fractions == {"detect": 0.75, "other": 0.25}


def test_json_has_the_released_keys_and_round_trips():
    result = summarize_energy(MEASUREMENT, TRACE)
    data = json.loads(json.dumps(result.to_json()))
    assert " ".join(data) == (
        "format meter is_estimate idle_watts gap_seconds cpu_seconds_per_pass gross net stage_shares "
        "throttled idle runs spans trace"
    )
    assert data["gross"]["peak_watts"].keys() == {"mean", "deviation"}
    assert summarize_energy(Measurement.from_json(data), PowerTrace(**data["trace"])) == result


def test_table_omits_statistics_without_a_denominator():
    table = format_table(summarize_energy(MEASUREMENT, TRACE))
    assert "joules per frame" in table
    assert "second of video" not in table


def test_trace_that_is_coarser_than_a_run_is_rejected():
    with pytest.raises(E2vtsError, match="one reading in 60 s"):
        summarize_energy(MEASUREMENT, PowerTrace("log", 60, times=[0, 60], watts=[2, 5]))


def test_estimate_includes_idle_power_until_the_video_ends():
    measurement = replace(MEASUREMENT, runs=[replace(MEASUREMENT.runs[0], video_seconds=10)])
    summary = summarize_energy(measurement, replace(TRACE, is_estimate=True)).summary
    assert summary.gross["joules_per_video_second"].mean == pytest.approx((2 * 5 + 8 * 2) / 10)
    assert summary.net["joules_per_video_second"].mean == pytest.approx(2 * 3 / 10)
