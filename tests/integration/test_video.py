"""Tracking with the bundle's own models, on generated videos."""

import re
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from support.cli import assert_success, get_sorted_texts, parse_records, run_command
from support.images import add_texture, assert_words_match, render_text_image
from support.videos import make_pan_frames, write_video

from e2vts.runtime import Spotter

SIGNS = ["Kitchen", "B-005", "B-006", "Library", "Office", "Garden"]


@pytest.fixture(scope="module")
def wall():
    return add_texture(
        render_text_image(
            {text: (900 + 450 * n, 120 + 30 * n) for n, text in enumerate(SIGNS)}, (4400, 360), 32
        )
    )


@pytest.mark.parametrize("speed", [8, 40], ids=["a slow pan", "two frame widths a second"])
def test_a_pan_reports_each_sign_once_with_its_place_and_time(spotter, wall, tmp_path, speed):
    words = list(
        spotter.spot_video(
            write_video(tmp_path / "pan.mp4", make_pan_frames(wall, range(0, 3700, speed)), rate=30)
        )
    )
    assert get_sorted_texts(words) == sorted(SIGNS)
    for found in words:
        on_wall = found.quad.mean(0)[0] + found.time * 30 * speed
        assert on_wall == pytest.approx(900 + 450 * SIGNS.index(found.text), abs=8)
        assert found.start <= found.time <= found.end


def test_a_word_that_is_half_in_view_when_the_pan_ends_is_not_reported(spotter, wall, tmp_path):
    assert (
        list(
            spotter.spot_video(write_video(tmp_path / "pan.mp4", make_pan_frames(wall, range(100, 270, 12))))
        )
        == []
    )


def test_a_hovering_camera_is_hardly_looked_at(host_bundle, wall, tmp_path):
    spotter = Spotter(host_bundle)
    shake = 600 + np.random.default_rng(0).integers(-3, 4, 300)
    (found,) = spotter.spot_video(write_video(tmp_path / "hover.mp4", make_pan_frames(wall, shake)))
    assert (found.text, found.start, found.end) == ("Kitchen", 0, pytest.approx(20, abs=0.3))
    assert spotter.stats.detection_count <= 6 and spotter.stats.recognized_box_count <= 2


def test_a_small_word_that_shows_briefly_to_a_fixed_camera(spotter, tmp_path):
    empty, shown = (
        add_texture(render_text_image(words, (1280, 720), 24)) for words in ({}, {"Parcel": (900, 500)})
    )
    video = write_video(tmp_path / "belt.mp4", [empty] * 35 + [shown] * 8 + [empty] * 20)
    assert get_sorted_texts(spotter.spot_video(video)) == ["Parcel"]


def test_lines_in_video(host_bundle, tmp_path):
    wall = add_texture(
        render_text_image(
            {"Fire": (800, 100), "exit": (905, 100), "Keep": (810, 200), "clear": (940, 200)}, (1800, 360)
        )
    )
    video = write_video(tmp_path / "pan.mp4", make_pan_frames(wall, range(0, 1100, 12)))
    assert get_sorted_texts(Spotter(host_bundle, lines=True).spot_video(video)) == ["Fire exit", "Keep clear"]


def test_pushed_frames_give_the_words_of_the_file(spotter, wall, tmp_path):
    video = write_video(tmp_path / "pan.mp4", make_pan_frames(wall, range(0, 3700, 40)))
    stream = spotter.open_stream(early_records=False)
    with av.open(video) as container:
        frames = container.decode(video=0)
        words = [w for f in frames for w in stream.push_frame(f.to_ndarray(format="bgr24"), f.time)]
    words += stream.close()
    assert get_sorted_texts(words) == get_sorted_texts(spotter.spot_video(video)) == sorted(SIGNS)
    assert words[0].to_dict()["track"] == words[0].track


def test_rotate_and_roi_apply_to_video(host_bundle, tmp_path):
    video = write_video(tmp_path / "side.mp4", [np.rot90(render_text_image())] * 10)
    words = Spotter(host_bundle, rotate=90, roi=(280, 180, 300, 150)).spot_video(video)
    assert_words_match(list(words), {"Station": (400, 250)})


def test_documented_opencv_program_prints_records(host_bundle, tmp_path):
    page = (Path(__file__).parents[2] / "docs/video.md").read_text()
    program = re.search(r"```python\n(.+?)```", page, re.DOTALL)[1]
    video = write_video(tmp_path / "sign.mp4", [render_text_image()] * 60)
    records = parse_records(assert_success(run_command(sys.executable, "-c", program, host_bundle, video)))
    assert_words_match(records[:2])
    assert [record["end"] for record in records] == pytest.approx([2, 2, 4, 4], abs=0.4)
