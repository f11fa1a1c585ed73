import datetime
import json
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time

import cv2
import pytest
from support.cli import get_error_line, get_sorted_texts, parse_records, run_command
from support.images import WORDS, add_texture, render_text_image
from support.rtsp import RtspCamera, encode_h264_second
from support.waiting import wait_until

from e2vts.runtime.options import Options
from e2vts.runtime.video.sources.factory import open_source


@pytest.fixture
def camera():
    camera = RtspCamera(render_text_image({"HARBOUR": (300, 150)}))
    yield camera
    camera.close()


def make_contains_check(path, text):
    return lambda: path.exists() and text in path.read_text()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_rtsp_reports_promptly_survives_an_outage_and_flushes(host_bundle, camera, tmp_path, stop):
    output, log, start_time = tmp_path / "words.jsonl", tmp_path / "log", time.time()
    command = [
        host_bundle / "run",
        "spot",
        f"rtsp://pilot:s3cret@{camera.address}",
        "-o",
        output,
        "--timeout",
        "1",
    ]
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as process:
        try:
            wait_until(make_contains_check(output, "HARBOUR"))
            camera.is_stalled = True
            wait_until(make_contains_check(log, "reconnecting"))
            camera.encoded_frames = encode_h264_second(render_text_image({"Station": (300, 150)}))
            camera.is_stalled = False
            wait_until(make_contains_check(log, "back after"))
            time.sleep(1)
        finally:
            process.send_signal(stop)
    early, *_ = records = [json.loads(line) for line in output.read_text().splitlines()]
    first, second = {record["track"]: record for record in records}.values()
    assert early["end"] - early["start"] < 4 and early["end"] <= first["end"] and len(records) > 2
    assert (process.returncode, first["text"], second["text"]) == (0, "HARBOUR", "Station")
    assert second["start"] > first["end"] + 1
    capture_times = [datetime.datetime.fromisoformat(record["utc"]).timestamp() for record in (first, second)]
    assert start_time < capture_times[0] < capture_times[1] < time.time()
    assert capture_times[1] - capture_times[0] == pytest.approx(second["time"] - first["time"], abs=0.1)
    assert "s3cret" not in output.read_text() + log.read_text()


def test_throttled_process_warns_and_reports_each_word_under_one_track(host_bundle, camera, tmp_path):
    camera.encoded_frames = encode_h264_second(add_texture(render_text_image()), amplitude=40)
    output, log = tmp_path / "words.jsonl", tmp_path / "log"
    command = [host_bundle / "run", "spot", f"rtsp://{camera.address}", "-o", output, "--look-rate", "10"]

    def run_time_slice():
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.4)
        process.send_signal(signal.SIGCONT)
        time.sleep(0.03)
        return "cannot keep up" in log.read_text()

    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as process:
        try:
            wait_until(make_contains_check(output, "HARBOUR"))
            wait_until(run_time_slice)
        finally:
            process.send_signal(signal.SIGINT)
    records = {record["track"]: record for record in map(json.loads, output.read_text().splitlines())}
    assert sorted(record["text"] for record in records.values()) == sorted(WORDS)
    assert all(record["end"] - record["start"] > 3 for record in records.values())


def test_a_slow_consumer_gets_fresh_frames_and_a_warning(camera, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("e2vts"), "propagate", True)
    source = open_source(f"rtsp://{camera.address}", Options(), threading.Event())
    frames = source.read_frames()
    first = next(frames)
    time.sleep(3)
    later = next(frames)
    frames.close()
    assert later.time - first.time > 2 and source.stats.stale_frame_count > 20
    assert "falling behind" in caplog.text


def test_unresponsive_camera_is_an_error(host_bundle):
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = run_command(
            host_bundle / "run",
            "spot",
            f"rtsp://pilot:s3cret@127.0.0.1:{server.getsockname()[1]}/x",
            "--timeout",
            "0.5",
        )
    assert "no video" in get_error_line(result) and "s3cret" not in result.stderr


def write_fake_rpicam(directory, body):
    (directory / "rpicam-vid").write_text(f"#!{sys.executable}\nimport sys, time, pathlib\n{body}")
    (directory / "rpicam-vid").chmod(0o755)
    return os.environ | {"PATH": f"{directory}:{os.environ['PATH']}"}


def test_pi_camera_receives_settings_and_yields_words(host_bundle, tmp_path):
    (tmp_path / "frame").write_bytes(cv2.cvtColor(render_text_image(), cv2.COLOR_BGR2YUV_I420).tobytes())
    environment = write_fake_rpicam(
        tmp_path,
        "pathlib.Path('arguments').write_text(' '.join(sys.argv))\n"
        "for _ in range(600): sys.stdout.buffer.write(pathlib.Path('frame').read_bytes()); time.sleep(0.06)",
    )
    command = [host_bundle / "run", "spot", "camera:size=640x360,shutter=2000,gain=4,focus=1.5"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        found = [json.loads(process.stdout.readline()) for _ in range(2)]
        process.terminate()
        process.communicate()
    assert get_sorted_texts(found) == ["HARBOUR", "Station"] and process.returncode == 0
    arguments = (tmp_path / "arguments").read_text()
    for setting in ("--width 640 --height 360", "--shutter 2000", "--gain 4", "--lens-position 1.5"):
        assert setting in arguments


def test_missing_camera_or_bad_setting_is_an_error(host_bundle, tmp_path):
    environment = write_fake_rpicam(tmp_path, "sys.exit('ERROR: no cameras available')")
    causes = {
        "camera:": "no cameras available",
        "camera:zoom=2": "no setting 'zoom'",
        "camera:size=big": "WIDTHxHEIGHT",
        "/dev/video987": "No such file",
    }
    for source, cause in causes.items():
        result = run_command(host_bundle / "run", "spot", source, env=environment)
        assert cause in get_error_line(result) and parse_records(result) == []
