import contextlib
import itertools
import os
import sys
import threading

import pytest

from e2vts.runtime import Options
from e2vts.runtime.video.sources.factory import open_source

# Keeps every frame until the device has been closed and opened again, and only then reads its pixels.
READ_THROUGH_AN_OUTAGE = """
    source = open_source("/dev/video99", Options(timeout=1), threading.Event())
    frames = []
    has_been_interrupted = False
    for item in source.read_frames():
        if not hasattr(item, "time"):
            has_been_interrupted = bool(frames)
            continue
        frames.append(item)
        if has_been_interrupted:
            break
    print(json.dumps({
        "lumas": list({int(frame.get_luma(1).mean()) for frame in frames}),
        "attempt_count": source.stats.connection_attempt_count,
    }))
"""


@pytest.mark.parametrize(("fault", "cause"), [("unplug", "No such device"), ("stall", "no frame for 1 s")])
def test_usb_camera_is_reopened_and_its_frames_outlive_the_connection(run_with_v4l2_mock, fault, cause):
    result, log = run_with_v4l2_mock(READ_THROUGH_AN_OUTAGE, fault=fault, frame_count=20)
    assert result["lumas"] == [77] and result["attempt_count"] >= 2
    assert f"({cause}); reconnecting" in log and "back after" in log


def test_usb_camera_that_never_sends_a_frame_is_an_error(run_with_v4l2_mock):
    code = """
        try:
            next(open_source("/dev/video99", Options(timeout=0.2), threading.Event()).read_frames())
        except Exception as error:
            print(json.dumps(repr(error)))
    """
    assert run_with_v4l2_mock(code, fault="stall")[0].startswith("E2vtsError('/dev/video99: no video")


@pytest.mark.parametrize(
    ("settings", "expected"), [("", "sport"), (",exposure=normal", "normal"), (",shutter=2000", None)]
)
def test_pi_camera_has_full_range_and_a_short_exposure(tmp_path, monkeypatch, settings, expected):
    script = tmp_path / "rpicam-vid"
    script.write_text(
        f"#!{sys.executable}\nimport pathlib, sys, time\n"
        "pathlib.Path(sys.argv[0] + '.arguments').write_text(' '.join(sys.argv))\n"
        "sys.stdout.buffer.write((bytes([12] * 128 * 64) + bytes([128] * 128 * 32)) * 3)\n"
        "sys.stdout.flush(); time.sleep(60)\n"
    )
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    source = open_source(f"camera:size=128x64{settings}", Options(timeout=60), threading.Event())
    with contextlib.closing(source.read_frames()) as frames:
        assert next(frames).to_bgr()[0, 0].tolist() == [12, 12, 12]
        arguments = (tmp_path / "rpicam-vid.arguments").read_text().split()
    assert dict(itertools.pairwise(arguments)).get("--exposure") == expected
