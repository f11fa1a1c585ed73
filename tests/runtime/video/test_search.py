import numpy as np
import pytest
from support.stub_video import Sign, StubDetector, create_stub_pipeline, render_scene, stream_frames

from e2vts.runtime.imaging.views import ArrayImage
from e2vts.runtime.video.pipeline import VideoTracker
from e2vts.runtime.video.search import SearchConfig

WORDS = ["APPLE", "RIVER", "STONE"]


def render_pan(time):
    return render_scene([], pan=100 * time)


def render_parallax(time, signs=(), speed=60, seed=0):
    """Pan along a wall whose top and bottom are nearer than its middle, and so move a quarter faster."""
    image = render_scene([], 1.25 * speed * time, seed)
    image[50:220] = render_scene(signs, speed * time, seed)[50:220]
    return image


def search_frames(get_frame, seconds, **settings):
    """Return the search results after the video's first second."""
    tracker = VideoTracker(create_stub_pipeline(WORDS, **settings), is_streaming=False)
    frames = (
        tracker.select_frame(ArrayImage(get_frame(time)), time) for time in np.arange(10 * seconds) / 10
    )
    results = [tracker.search_frame(frame) for frame in frames if frame]
    assert not any(result.is_postponed for result in results if result.frame.time <= 1)
    return [result for result in results if result.frame.time > 1]


def list_search_times(results):
    return [result.frame.time for result in results if result.region and not result.is_postponed]


@pytest.mark.parametrize(
    ("settings", "max_interval"),
    [({}, 1.2), ({"best_frame": False}, 0.4), ({"look_rate": 1}, 1), ({"look_rate": 5}, 0.6)],
)
def test_stage_one_postpones_searches_while_nothing_appears(settings, max_interval):
    intervals = np.diff(list_search_times(search_frames(render_parallax, 8, **settings)))
    assert 0.7 * max_interval < intervals.mean() <= intervals.max() <= max_interval + 0.01


@pytest.mark.parametrize("seconds", [3.0, 3.1, 3.2, 3.3, 3.6])
def test_word_that_enters_just_before_the_end_is_found(seconds):
    def get_frame(time):
        return render_parallax(time, [Sign("APPLE", 360 + 90 * (seconds - time), 110)], speed=90)

    assert [word.text for word in stream_frames(create_stub_pipeline(WORDS), get_frame, seconds)] == ["APPLE"]


@pytest.mark.parametrize("start", [2.0, 2.3, 2.6, 2.9])
def test_word_shown_for_half_a_second_is_found_between_whole_searches(start):
    def get_frame(time):
        return render_parallax(
            time, [Sign("APPLE", 350 - 60 * time, 110)] * bool(start <= time < start + 0.5)
        )

    assert [word.text for word in stream_frames(create_stub_pipeline(WORDS), get_frame, 5)] == ["APPLE"]


@pytest.mark.parametrize("change_time", [2.0, 2.3, 2.6])
@pytest.mark.parametrize(("texts", "offset"), [(("18.5", "-18.5"), -10), (("APPLE", "RIVER"), 0)])
def test_sign_that_changes_between_whole_searches_is_read_at_once(texts, offset, change_time):
    def get_frame(time):
        has_changed = int(time >= change_time)
        return render_parallax(time, [Sign(texts[has_changed], 330 + offset * has_changed - 60 * time, 110)])

    words = stream_frames(create_stub_pipeline(texts), get_frame, 5)
    assert [word.text for word in words] == list(texts)
    assert change_time - 0.01 <= words[1].start <= change_time + 0.41


@pytest.mark.parametrize("stop_time", [2.0, 2.4, 2.8])
def test_postponed_search_runs_although_the_image_no_longer_changes(stop_time):
    results = search_frames(lambda time: render_parallax(min(time, stop_time)), 5)
    assert any(result.is_postponed for result in results)
    assert stop_time <= list_search_times(results)[-1] <= stop_time + 0.8


@pytest.mark.parametrize(("has_text", "max_shift"), [(True, 0.25), (False, 0.45)])
def test_fast_pan_is_searched_more_often_while_it_shows_text(has_text, max_shift):
    def get_frame(time):
        signs = [Sign(WORDS[i % 3], 70 * i - 220 * time, 60 + 50 * (i % 3)) for i in range(30 * has_text)]
        return render_parallax(time, signs, speed=220)

    shifts = np.diff(list_search_times(search_frames(get_frame, 6))) * 220 / 480
    assert max_shift / 2 < shifts.mean() <= shifts.max() < 1.1 * max_shift


def test_costly_refinement_is_limited_but_never_postponed_for_long():
    detector = StubDetector(refinement_pixels=10 * SearchConfig.refinement_rate)
    stream_frames(create_stub_pipeline(["EXIT"], detector), render_pan, 8)
    assert (
        8 / (SearchConfig.max_refinement_seconds + 0.4)
        <= detector.refinement_count
        < len(detector.regions) / 2
    )


def test_postponed_refinement_runs_although_the_image_no_longer_changes():
    detector = StubDetector(refinement_pixels=10 * SearchConfig.refinement_rate)
    stream_frames(create_stub_pipeline(["EXIT"], detector), lambda time: render_pan(min(time, 0.4)), 4)
    assert detector.refinement_count == 2
