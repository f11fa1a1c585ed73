import json

import cv2
import numpy as np
import pytest
from support.cli import assert_success, get_error_line, run_command, run_e2vts
from support.images import render_text_image
from support.videos import write_video


def test_bench_repeats_a_short_input_and_power_joins_a_log(host_bundle, tmp_path):
    video = write_video(tmp_path / "clip.mp4", [render_text_image()] * 30)
    process = assert_success(
        run_command(host_bundle / "run", "bench", video, "--meter", "estimate", "--repeats", "2")
    )
    result = json.loads(process.stdout)
    first = result["runs"][0]
    assert result["is_estimate"] and first["passes"] > 1 and first["end"] - first["start"] >= 1.2
    assert (first["words"], first["frames"], first["video_seconds"]) == pytest.approx(
        np.multiply((2, 30, 2), first["passes"])
    )
    assert result["net"]["joules_per_pass"]["mean"] == pytest.approx(
        8 * result["cpu_seconds_per_pass"], rel=0.15
    )
    assert sum(result["stage_shares"].values()) == pytest.approx(1)

    (tmp_path / "bench.json").write_text(process.stdout)
    assert (
        "(estimate)"
        in assert_success(run_e2vts("power", tmp_path / "bench.json", "--format", "table")).stdout
    )
    assert cv2.imread(str(tmp_path / "bench.png")).std() > 10
    timestamps = np.arange(result["idle"][0] - 1, result["runs"][-1]["end"] + 1, 0.01)
    (tmp_path / "log.csv").write_text(
        "time,watts\n" + "".join(f"{t},{5 if t > first['start'] else 2}\n" for t in timestamps)
    )
    joined = json.loads(
        assert_success(run_e2vts("power", tmp_path / "bench.json", "--log", tmp_path / "log.csv")).stdout
    )
    assert not joined["is_estimate"]
    assert [joined[name]["mean_watts"]["mean"] for name in ("gross", "net")] == pytest.approx(
        [5, 3], abs=0.05
    )


def test_spot_logs_the_total_energy(host_bundle, tmp_path):
    cv2.imwrite(str(image_path := tmp_path / "sign.png"), render_text_image())
    assert (
        "by an estimate"
        in assert_success(run_command(host_bundle / "run", "spot", image_path, "--meter=estimate")).stderr
    )
    assert "HARBOUR" in assert_success(run_command(host_bundle / "run", "spot", "--meter", image_path)).stdout
    assert "No such file" in get_error_line(
        run_command(host_bundle / "run", "spot", image_path, f"--meter=um:{tmp_path}/port")
    )
