from collections import Counter
from types import SimpleNamespace

import pytest
from support.costs import ESTIMATOR, MODEL_COSTS

from e2vts.compiler.cost import profiling
from e2vts.compiler.cost.profiling import Workload, estimate_target, profile_inputs, select_estimators
from e2vts.compiler.report.profile import describe_profile, format_profile
from e2vts.runtime import E2vtsError, Options
from e2vts.targets.profiles import load_target


def make_workload(word_count, unit="recognizer.calls"):
    """Return 10 s of video, which needs `word_count` / 1000 cores before calibration."""
    return Workload(video_work=Counter({unit: word_count}), video_seconds=10, word_count=word_count)


@pytest.mark.parametrize(
    ("word_count", "expected"),
    [(600, "keeps up"), (700, "may keep up"), (4000, "may keep up"), (4100, "too slow")],
)
def test_verdict_compares_the_range_with_the_usable_cores(word_count, expected):
    assert estimate_target(make_workload(word_count), MODEL_COSTS, ESTIMATOR).verdict == expected


def test_images_add_cycles_but_no_real_time_load():
    workload = make_workload(1000)
    workload.image_work["recognizer.calls"] = 500
    estimate = estimate_target(workload, MODEL_COSTS, ESTIMATOR)
    assert (estimate.cycles, estimate.cores) == (15 * 10**9, (1, 2, 4))
    # At the high end, a second of video takes 1.6 s on 2.5 cores.
    assert estimate.joules_per_video_second == pytest.approx((4, 5, 8.8))
    assert estimate.watts == pytest.approx((4, 5, 5.5))


def test_input_that_exceeds_the_memory_fails_at_any_speed():
    workload = make_workload(1)
    workload.peak_work["motion.pixels"] = 7680 * 4320
    assert estimate_target(workload, MODEL_COSTS, ESTIMATOR).verdict == "out of memory"


def run_profile(monkeypatch, count_workload):
    manifest = SimpleNamespace(model_costs=MODEL_COSTS, size=1920)
    monkeypatch.setattr(
        profiling, "count_workload", lambda spotter, locations: count_workload(spotter.options)
    )
    monkeypatch.setattr(profiling, "select_estimators", lambda bundle, names: [ESTIMATOR])

    def create_spotter(**options):
        return SimpleNamespace(
            bundle=SimpleNamespace(manifest=manifest), options=Options(**{"look_rate": 4} | options)
        )

    return profile_inputs(create_spotter, ["clip.mp4"], [ESTIMATOR], None)


def test_cheaper_options_are_run_until_one_keeps_up(monkeypatch):
    profile = run_profile(
        monkeypatch, lambda options: make_workload(round(options.look_rate * (options.size or 1920) / 4))
    )
    alternatives = describe_profile(profile)["alternatives"]
    assert [(item["options"], item["words"], item["verdict"]) for item in alternatives] == [
        ("--look-rate 2", 960, "may keep up"),
        ("--look-rate 2 --size 960", 480, "keeps up"),
    ]
    assert "With --look-rate 2 --size 960: 0.96 (0.48 to 1.92) cores, 480 words; keeps up." in format_profile(
        profile
    )


def test_slow_decoding_is_named_and_no_options_are_tried(monkeypatch):
    profile = run_profile(monkeypatch, lambda options: make_workload(10**10, "decode.h264_pixels"))
    assert profile.alternatives == {"rpi4": []}
    assert "lower the source's resolution or frame rate" in format_profile(profile)


def test_targets_default_to_the_bundle_and_then_to_all_boards():
    def select_names(target, names, costs=MODEL_COSTS):
        bundle = SimpleNamespace(
            path="dist", manifest=SimpleNamespace(model_costs=costs, target=load_target(target))
        )
        return [estimator.target.name for estimator in select_estimators(bundle, names)]

    assert select_names("rpi4", []) == ["rpi4"]
    assert select_names("rpi4", ["rpi5", "rpi3", "rpi5"]) == ["rpi5", "rpi3"]
    assert select_names("host", []) == select_names("rpi4", ["all"]) == ["rpi-zero2", "rpi3", "rpi4", "rpi5"]
    with pytest.raises(E2vtsError, match="has no cost table"):
        select_names("rpi4", ["host"])
    with pytest.raises(E2vtsError, match="build it again"):
        select_names("rpi4", [], costs={})
