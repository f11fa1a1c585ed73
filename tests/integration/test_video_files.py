"""Every container and codec gives the same words, at the same positions and times."""

import numpy as np
import pytest
from support.cli import assert_success, get_error_line, get_sorted_texts, parse_records, run_command
from support.images import WORDS, assert_words_match, render_text_image
from support.videos import write_video

from e2vts.runtime import DamagedVideoError, E2vtsError

FIRST, SECOND = {"HARBOUR": WORDS["HARBOUR"]}, {"Station": WORDS["Station"]}
FRAMES = [render_text_image(FIRST)] * 45 + [render_text_image(SECOND)] * 45


def assert_both_signs_reported(words, start_tolerance=1.7):
    """HARBOUR for three seconds, then Station for three."""
    assert_words_match(words)
    first, second = sorted(words, key=lambda word: word.start)
    assert first.text == "HARBOUR"
    assert first.start < 0.2 and first.end < 3 and first.start <= first.time <= first.end
    assert 3 <= second.start + 0.01 < 3 + start_tolerance and second.end == pytest.approx(6, abs=0.3)


def interlace_frames(frames):
    """Each frame's second field comes from a camera that has moved on."""
    for frame in frames:
        combed = frame.copy()
        combed[1::2] = np.roll(frame, 14, 1)[1::2]
        yield combed


ENCODINGS = {
    "plain.mp4": {},
    "UPPER CASE.MOV": {},
    "12:30 съёмка.mkv": {},
    "transport.ts": {},
    "raw.h264": {},
    "old.avi": {"codec": "mpeg4", "bit_rate": 2_000_000},
    "motion jpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj422p"},
    "ten bit.mkv": {"pix_fmt": "yuv420p10le"},
    "full range.mp4": {"pix_fmt": "yuvj420p"},
    "grey.mkv": {"codec": "ffv1", "pix_fmt": "gray"},
    "hevc.mp4": {"codec": "libx265", "options": {"x265-params": "log-level=none", "preset": "ultrafast"}},
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_containers_and_codecs(spotter, tmp_path, name):
    assert_both_signs_reported(
        list(spotter.spot_video(write_video(tmp_path / name, FRAMES, **ENCODINGS[name])))
    )


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotation_flag_is_applied(spotter, tmp_path, turns):
    stored = [np.rot90(frame, -turns) for frame in FRAMES]
    assert_both_signs_reported(
        list(spotter.spot_video(write_video(tmp_path / "phone.mp4", stored, rotation=90 * turns)))
    )


def test_interlaced_video_is_deinterlaced(spotter, tmp_path):
    video = write_video(tmp_path / "camcorder.ts", interlace_frames(FRAMES), options={"flags": "+ildct+ilme"})
    assert_both_signs_reported(list(spotter.spot_video(video)))


def test_variable_frame_rate_keeps_times(spotter, tmp_path):
    times = [*np.linspace(0, 3, 80, endpoint=False), *np.linspace(3, 5.9, 10)]
    video = write_video(
        tmp_path / "screen.mkv",
        [render_text_image(FIRST)] * 80 + [render_text_image(SECOND)] * 10,
        times=times,
    )
    assert_both_signs_reported(list(spotter.spot_video(video)))


def test_odd_frame_size_is_read(spotter, tmp_path):
    frames = [frame[:331, :613] for frame in FRAMES]
    assert_both_signs_reported(
        list(spotter.spot_video(write_video(tmp_path / "odd.mkv", frames, codec="ffv1")))
    )


@pytest.mark.parametrize("suffix", ["h264", "ts"])
def test_frame_size_may_change(spotter, tmp_path, suffix):
    parts = FRAMES[:45], [render_text_image(SECOND, (960, 540))] * 45
    content = b"".join(
        write_video(tmp_path / f"{n}.{suffix}", part).read_bytes() for n, part in enumerate(parts)
    )
    (video := tmp_path / f"joined.{suffix}").write_bytes(content)
    assert_both_signs_reported(list(spotter.spot_video(video)))


def test_standard_input_is_read(host_bundle, tmp_path):
    with write_video(tmp_path / "piped.ts", FRAMES).open("rb") as pipe:
        records = parse_records(assert_success(run_command(host_bundle / "run", "spot", "-", stdin=pipe)))
    final_records = list({record["track"]: record for record in records}.values())
    assert_words_match(final_records)
    assert [record["end"] for record in final_records] == pytest.approx([3, 6], abs=0.5)


TRUNCATED_ENCODINGS = {
    "cut.mkv": {},
    "cut while streaming.mkv": {"container": {"options": {"live": "1"}}},
    "cut.ts": {},
    "cut.h264": {},
    "cut.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "index first.mp4": {"container": {"options": {"movflags": "faststart"}}},
    "fragmented.mp4": {"container": {"options": {"movflags": "frag_keyframe+empty_moov"}}},
}


def add_grain(frames):
    rng = np.random.default_rng(0)
    return [frame - rng.integers(0, 14, frame.shape[:2], np.uint8)[..., None] for frame in frames]


@pytest.mark.parametrize("name", TRUNCATED_ENCODINGS)
def test_a_cut_off_recording_gives_its_words_and_a_warning(host_bundle, tmp_path, name):
    video = write_video(tmp_path / name, add_grain(FRAMES[25:65]), **TRUNCATED_ENCODINGS[name])
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 5 | 1])
    result = run_command(host_bundle / "run", "spot", video)
    assert (result.returncode, get_sorted_texts(parse_records(result))) == (1, ["HARBOUR"])
    assert "warning:" in result.stderr and "cut off" in result.stderr


def test_the_api_raises_only_after_the_words(spotter, tmp_path):
    video = write_video(tmp_path / "cut.mkv", add_grain(FRAMES[25:65]))
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 5])
    words = spotter.spot_video(video)
    assert next(words).text == "HARBOUR"
    with pytest.raises(DamagedVideoError):
        next(words)


def test_files_without_video_are_errors(host_bundle, spotter, tmp_path):
    import wave

    with wave.open(str(tmp_path / "sound.mp4"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("some notes\n" * 500)
    (tmp_path / "no index.mp4").write_bytes(write_video(tmp_path / "whole.mp4", FRAMES).read_bytes()[:3000])
    causes = {
        "sound.mp4": "has no video",
        "empty.mp4": "is empty",
        "notes.txt": "not a video",
        "no index.mp4": "before its index",
        "missing.mp4": "no such file",
    }
    for name, cause in causes.items():
        assert cause in get_error_line(run_command(host_bundle / "run", "spot", tmp_path / name))
        with pytest.raises(E2vtsError, match=cause):
            list(spotter.spot_video(tmp_path / name))
