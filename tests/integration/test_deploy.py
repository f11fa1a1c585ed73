"""A real bundle as a service on a device, which is a real sshd on loopback."""

import contextlib
import json

from support import systemctl
from support.cli import assert_success, parse_records
from support.images import render_text_image
from support.rtsp import RtspCamera
from support.sshd import LoopbackFleet
from support.waiting import wait_until


def test_deployed_service_reads_a_camera_and_reports_its_status(host_bundle, tmp_path):
    (tmp_path / "lexicon.txt").write_text("HARBOUR\nAirport\n")
    with (
        contextlib.closing(LoopbackFleet(tmp_path, ["one"])) as fleet,
        contextlib.closing(RtspCamera(render_text_image())) as camera,
    ):
        home = fleet.homes["one"]
        source = f"rtsp://pilot:hunter2@{camera.address}"
        options = ("--service", source, "--spot-options", "--lexicon lexicon.txt", "--settle", "1")
        result = assert_success(fleet.run_e2vts("deploy", host_bundle, "one", *options, cwd=tmp_path))
        wait_until(
            lambda: all(
                map(json.loads((home / "e2vts/status.json").read_text()).get, ("last_word", "frame_rate"))
            )
        )
        (status,) = parse_records(assert_success(fleet.run_e2vts("status", "one")))
        systemctl.stop_service(home)
    record = json.loads((home / "e2vts/words.jsonl").read_text().splitlines()[0])
    assert record["text"] == status["last_word"] == "HARBOUR"
    assert record["build"] == status["build"]
    assert f"build {status['build']} " in result.stderr
    assert (status["service"], status["source"]) == ("running", f"rtsp://{camera.address}")
    assert status["uptime_seconds"] > 0 and status["frame_rate"] > 0 and status["free_disk_bytes"] > 0
    assert status["image"] in ("ok", "frozen")  # The test camera repeats one image.
    messages = (home / "e2vts/messages.log").read_text()
    assert "records from" in messages
    assert "hunter2" not in messages + result.stderr
