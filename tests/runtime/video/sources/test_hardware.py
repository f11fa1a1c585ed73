"""The hardware decoder, with PyAV's real FFmpeg over a mock of the driver."""

import numpy as np
import pytest
from support.videos import write_video

MOCK_LUMA = 77
TIMES = [*np.arange(50) / 25, *(2 + np.arange(40) / 5)]
DECODE_ALL = """
    source = open_source(sys.argv[1], Options(), threading.Event())
    source.control.min_interval = float(sys.argv[2])
    source.control.keyframes_only = sys.argv[3] == "True"
    frames = list(source.read_frames())
    print(json.dumps({
        "times": [frame.time for frame in frames],
        "lumas": [int(frame.get_luma(1)[0, 0]) for frame in frames],
        "sizes": list({(frame.width, frame.height) for frame in frames}),
        "packet_count": ctypes.c_int.in_dll(ctypes.CDLL(None), "mock_packet_count").value,
    }))
"""


def write_clip(path, times=TIMES, rotation=0):
    frames = [np.full((96, 128, 3), 200, np.uint8)] * len(times)
    options = {"x264-params": "keyint=30:min-keyint=30:bframes=2:b-adapt=0:b-pyramid=0"}
    return write_video(path, frames, 25, times, rotation=rotation, options=options)


def test_timestamps_and_rotation_are_kept_while_the_consumer_holds_every_frame(run_with_v4l2_mock, tmp_path):
    result, _ = run_with_v4l2_mock(DECODE_ALL, write_clip(tmp_path / "a.mp4", rotation=90), 0, False)
    assert result["times"] == pytest.approx(TIMES, abs=1e-3)
    assert set(result["lumas"][1:]) == {MOCK_LUMA}
    assert result["sizes"] == [[96, 128]]


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_non_reference_frames_are_not_sent_to_the_hardware(run_with_v4l2_mock, tmp_path, suffix):
    clip = write_clip(tmp_path / f"a.{suffix}", [index / 25 for index in range(90)])
    result, _ = run_with_v4l2_mock(DECODE_ALL, clip, 0.3, False)
    assert 30 <= result["packet_count"] <= 36
    assert result["times"][-1] == pytest.approx(89 / 25, abs=1e-3)


def test_only_keyframes_are_sent_while_skipping(run_with_v4l2_mock, tmp_path):
    result, _ = run_with_v4l2_mock(DECODE_ALL, write_clip(tmp_path / "a.mp4", [*TIMES, 10, 11, 12]), 0, True)
    assert result["packet_count"] <= 5  # Four keyframes, and the last packet of the file.
    assert result["times"][:4] == pytest.approx([TIMES[0], TIMES[30], TIMES[60], 10], abs=1e-3)


@pytest.mark.parametrize(
    ("fault", "frame_count", "length"),
    [("stall", 0, 90), ("stall", 45, 90), ("discard", 0, 90), ("discard", 0, 9), ("discard", 80, 90)],
)
def test_software_takes_over_without_losing_or_repeating_a_frame(
    run_with_v4l2_mock, tmp_path, fault, frame_count, length
):
    clip = write_clip(tmp_path / "a.mp4", TIMES[:length])
    result, log = run_with_v4l2_mock(DECODE_ALL, clip, 0, False, fault=fault, frame_count=frame_count)
    assert result["times"] == pytest.approx(TIMES[:length], abs=1e-3)
    assert result["lumas"].count(MOCK_LUMA) == max(0, frame_count - 1)
    assert ("decoding in software" in log) == (fault == "stall")
