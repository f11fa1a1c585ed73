import cv2
import numpy as np
import pytest
from support.stub_video import Sign, render_scene

from e2vts.runtime.imaging.views import ArrayImage
from e2vts.runtime.options import Options
from e2vts.runtime.stats import PipelineStats
from e2vts.runtime.video.scheduler import DetectionScheduler


def select_frames(get_frame, seconds, frame_rate=30, is_busy=lambda _: False, **settings):
    scheduler = DetectionScheduler(Options(**settings), PipelineStats())
    frames = (
        scheduler.add_frame(ArrayImage(get_frame(time)), time, is_busy=is_busy(time))
        for time in np.arange(round(seconds * frame_rate)) / frame_rate
        if scheduler.needs_sample(time)
    )
    return list(filter(None, frames))


def render_pan(time, speed=100):
    return render_scene([], pan=speed * time)


@pytest.mark.parametrize(("frame_rate", "look_rate"), [(30, 2.5), (25, 2.5), (5, 2.5), (30, 1), (30, 6)])
def test_changing_image_is_searched_at_the_look_rate_or_faster(frame_rate, look_rate):
    frames = select_frames(
        lambda time: render_scene([Sign("EXIT", 50 * time, 100)], 100 * time),
        4,
        frame_rate,
        look_rate=look_rate,
    )
    intervals = np.diff([frame.time for frame in frames if frame.region])
    assert 0.5 / look_rate < intervals.mean() <= intervals.max() <= 1 / look_rate + 0.01


def test_still_scene_is_searched_only_at_each_refresh():
    frames = select_frames(lambda _: render_pan(0), 11, 10)
    assert [frame.time for frame in frames if frame.region] == pytest.approx([0, 5, 10], abs=0.5)


def test_only_the_changed_region_is_searched():
    frames = select_frames(lambda time: render_scene([Sign("EXIT", 380, 220)] * bool(time > 1)), 2)
    _, region = (frame.region for frame in frames if frame.region)
    assert region.left < 380 and region.top < 220 and region.area < frames[0].region.area / 4


def test_fast_pan_is_selected_before_a_word_can_cross_the_frame():
    frames = select_frames(lambda time: render_pan(time, 700), 3)
    assert max(-frame.motion[0, 2] for frame in frames) < 480 * 0.45
    assert sum(frame.motion[0, 2] for frame in frames) == pytest.approx(-700 * frames[-1].time, rel=0.02)


def test_motion_is_followed_while_the_pipeline_is_busy():
    _, frame = select_frames(render_pan, 2.2, is_busy=lambda time: 0 < time < 2, best_frame=False)
    assert frame.motion[0, 2] == pytest.approx(-100 * frame.time, abs=3)


@pytest.mark.parametrize(("best_frame", "expected_time"), [(True, 0.3), (False, 0.4)])
def test_stage_one_selects_the_sharp_frame(best_frame, expected_time):
    def get_frame(time):
        return render_pan(time) if round(10 * time) == 3 else cv2.blur(render_pan(time), (7, 1))

    assert select_frames(get_frame, 0.5, 10, best_frame=best_frame)[1].time == pytest.approx(expected_time)


def test_large_frame_at_rest_is_searched_closely_once_and_where_it_changes():
    def get_frame(time):
        return render_scene([Sign("EXIT", 380, 220)] * bool(time > 7), size=(1920, 1080))

    frames = [frame for frame in select_frames(get_frame, 8, 5) if frame.region]
    assert [frame.is_close_search for frame in frames] == [False, True, False, True]
    assert [frame.region == frame.view.bounds for frame in frames] == [True, True, True, False]


def test_moving_camera_is_never_searched_closely():
    frames = select_frames(lambda time: render_scene([], 30 * time, size=(1920, 1080)), 3, 5)
    assert frames and not any(frame.is_close_search for frame in frames)
