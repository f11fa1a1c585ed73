import json
import re

import pytest
from support.cli import assert_success, get_error_line, run_e2vts
from support.images import render_text_image
from support.videos import write_video


def test_profile_and_bench_agree_and_repeat_exactly(rpi4_bundle, tmp_path):
    video = write_video(tmp_path / "clip.mp4", [render_text_image()] * 30)
    profile = json.loads(assert_success(run_e2vts("profile", rpi4_bundle, video)).stdout)
    assert profile["target"] == "rpi4" and profile["video_seconds"] == pytest.approx(2)
    assert profile["stages"].keys() >= {"decode", "motion", "detector", "recognizer"}
    assert profile["cycles"] == sum(profile["stages"].values())

    targets = json.loads(assert_success(run_e2vts("profile", rpi4_bundle, video, "--target", "all")).stdout)[
        "targets"
    ]
    assert targets["rpi4"]["cycles"] == profile["cycles"]
    assert targets["rpi5"]["cycles"] < profile["cycles"] < targets["rpi3"]["cycles"]

    command = ("bench", "--bundle", rpi4_bundle, video, "--meter", "estimate", "--repeats", 1, "--threads", 1)
    result = json.loads(assert_success(run_e2vts(*command)).stdout)
    joules = result["gross"]["joules_per_video_second"]["mean"]
    assert joules == pytest.approx(profile["joules_per_video_second"]["typical"], rel=1e-3)
    assert joules > result["idle_watts"]


def test_profile_refuses_a_live_source(rpi4_bundle):
    assert "needs files" in get_error_line(run_e2vts("profile", rpi4_bundle, "-"), exit_status=2)


def test_report_and_selftest_give_the_same_estimates(rpi4_bundle):
    models = json.loads((rpi4_bundle / "report.json").read_text())["models"]
    output = assert_success(run_e2vts("selftest", "--bundle", rpi4_bundle)).stdout
    estimates = re.findall(
        r"measured [\d.]+ ms on this computer.*the estimate for rpi4 is ([\d.]+) ms", output
    )
    for model, estimate in zip(models.values(), estimates, strict=True):
        source, *_, final = model["steps"]
        assert float(estimate) == pytest.approx(final["target_ms"], abs=0.1)
        assert 0 < final["target_mj"] < source["target_mj"]
        assert model["costliest_layers"][0]["name"] in (rpi4_bundle / "report.html").read_text()
