import pytest
from support.costs import ESTIMATOR, MODEL_COSTS

from e2vts.runtime.cost import estimator


def test_stage_cycles_price_each_unit_and_omit_unused_stages():
    work = {"decode.h264_pixels": 50, "detector.pixels": 30, "detector.tail_pixels": 10, "unknown.unit": 5}
    cycles = ESTIMATOR.compute_stage_cycles(work, MODEL_COSTS)
    assert list(cycles.items()) == [("detector", 7000), ("decode", 500)]


def test_time_spans_the_calibrated_slowdowns():
    assert ESTIMATOR.estimate_core_seconds(5e8) == (0.5, 1, 2)
    assert ESTIMATOR.estimate_ms(5e6) == 10


@pytest.mark.parametrize(("thread_count", "expected"), [(1, 1), (2, 1.5), (None, 2.5), (16, 2.5)])
def test_usable_cores_follow_the_measured_speedup(thread_count, expected):
    assert ESTIMATOR.compute_usable_cores(thread_count) == expected


@pytest.mark.parametrize(
    ("machine", "part", "expected"),
    [("aarch64", "0xd08", True), ("aarch64", "0xd0b", False), ("x86_64", "0xd08", False)],
)
def test_only_the_same_core_counts_as_the_target(tmp_path, monkeypatch, machine, part, expected):
    (tmp_path / "cpuinfo").write_text(f"processor\t: 0\nCPU part\t: {part}\n")
    monkeypatch.setattr(estimator, "_CPUINFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(estimator.platform, "machine", lambda: machine)
    assert ESTIMATOR.is_this_machine() is expected
