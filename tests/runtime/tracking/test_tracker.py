"""Each sign gives one record with its true interval, on generated scenes with stub models."""

import gc
from dataclasses import replace

import numpy as np
import pytest
from support.stub_video import (
    SPEC,
    WIDTH,
    Sign,
    StubDetector,
    create_stub_pipeline,
    make_probabilities,
    render_scene,
    render_sign,
    stream_frames,
)

from e2vts.runtime.geometry.lines import compute_line_quad
from e2vts.runtime.geometry.quads import make_axis_aligned_quad
from e2vts.runtime.recognition.recognizer import Recognizer
from e2vts.runtime.tracking.track import Track
from e2vts.runtime.video.stream import FrameStream

TIME_TOLERANCE = 0.55
WORDS = ["APPLE", "RIVER", "STONE", "GARDEN"]


def assert_intervals(words, expected):
    """`expected` holds the text, start and end of each record."""
    actual = sorted((word.text, word.start, word.end) for word in words)
    assert [text for text, _, _ in actual] == sorted(text for text, _, _ in expected)
    errors = np.array([row[1:] for row in actual]) - [row[1:] for row in sorted(expected)]
    assert np.abs(errors).max() <= TIME_TOLERANCE, actual
    assert all(word.start <= word.time <= word.end for word in words)
    assert len({word.track for word in words}) == len(words)


def compute_pass_interval(text, entry_time, speed):
    """Return when a sign that reaches the right edge at `entry_time` is wholly in view."""
    return text, entry_time + render_sign(text).shape[1] / speed, entry_time + WIDTH / speed


@pytest.mark.parametrize(
    "texts",
    [
        ("LOCKED", "UNLOCKED"),
        ("UNLOCKED", "LOCKED"),
        ("NORTHBOUND", "SOUTHBOUND"),
        ("FULL", "FUEL"),
        ("-18.5", "18.5"),
        ("12.50", "125.0"),
        ("004818", "004819"),
        ("0899", "0900"),
        ("68", "86"),
    ],
    ids="-".join,
)
@pytest.mark.parametrize("is_right_aligned", [False, True])
def test_display_that_changes_gives_a_record_for_each_text(texts, is_right_aligned):
    def get_frame(time):
        text = texts[int(time / 2) % 2]
        return render_scene([Sign(text, 250 - is_right_aligned * render_sign(text).shape[1], 100)])

    words = stream_frames(create_stub_pipeline(texts), get_frame, 6)
    assert_intervals(words, [(texts[0], 0, 2), (texts[1], 2, 4), (texts[0], 4, 6)])


def test_digit_that_changes_is_noticed_at_1080p():
    texts = ["1045", "1046", "1048", "1049"]
    words = stream_frames(
        create_stub_pipeline(texts),
        lambda time: render_scene([Sign(texts[int(time)], 900, 500)], size=(1920, 1080)),
        4,
        frame_rate=5,
    )
    assert_intervals(words, [(text, index, index + 1) for index, text in enumerate(texts)])


def test_counter_is_followed_during_a_pan():
    texts = ["2205", "2206", "2207", "2208"]
    words = stream_frames(
        create_stub_pipeline(texts),
        lambda time: render_scene([Sign(texts[int(time)], 300 - 40 * time, 100)], pan=40 * time),
        4,
    )
    assert_intervals(words, [(text, index, index + 1) for index, text in enumerate(texts)])


@pytest.mark.parametrize("speed", [0, 60])
def test_words_shown_for_half_a_second_are_found(speed):
    def get_frame(time):
        index, phase = divmod(time, 1.7)
        signs = [Sign(WORDS[int(index)], 200 - speed * phase, 40 + 40 * index)] * bool(1 <= phase < 1.5)
        return render_scene(signs, pan=speed * time)

    words = stream_frames(create_stub_pipeline(WORDS), get_frame, 6.8)
    assert_intervals(words, [(text, 1.7 * index + 1, 1.7 * index + 1.5) for index, text in enumerate(WORDS)])


def test_each_cut_starts_a_new_record():
    signs = [Sign("GATE-A", 60, 60), Sign("GATE-B", 60, 60), Sign("GATE-B", 280, 190)]
    words = stream_frames(
        create_stub_pipeline(["GATE-A", "GATE-B"]),
        lambda time: render_scene([signs[int(time)]], seed=int(time)),
        3,
    )
    assert_intervals(words, [(sign.text, index, index + 1) for index, sign in enumerate(signs)])


def test_end_is_when_a_word_is_removed_from_a_still_scene():
    words = stream_frames(
        create_stub_pipeline(WORDS), lambda time: render_scene([Sign("APPLE", 50, 50)] * bool(time < 3)), 6
    )
    assert_intervals(words, [("APPLE", 0, 3)])


@pytest.mark.parametrize("is_camera_moving", [False, True], ids=["conveyor", "pan"])
@pytest.mark.parametrize(
    ("texts", "speed", "gap"),
    [(["FRAGILE"] * 4, 200, 220), (["AB4711", "AB4712", "AB4713"], 450, 700), (WORDS, 150, 200)],
    ids=["equal words", "fast codes", "different words"],
)
def test_passing_signs_give_one_record_each_and_no_fragments(texts, speed, gap, is_camera_moving):
    def get_frame(time):
        signs = [Sign(text, WIDTH + gap * index - speed * time, 120) for index, text in enumerate(texts)]
        return render_scene(signs, pan=speed * time * is_camera_moving)

    pipeline = create_stub_pipeline([*texts, "FRAG", "GILE", "AB47", "APP", "DEN"])
    words = stream_frames(pipeline, get_frame, (len(texts) * gap + WIDTH) / speed, frame_rate=20)
    assert_intervals(words, [compute_pass_interval(t, i * gap / speed, speed) for i, t in enumerate(texts)])


@pytest.mark.parametrize("x", [300, -6], ids=["inside", "at the edge"])
def test_overlay_is_one_record_during_a_fast_pan(x):
    words = stream_frames(
        create_stub_pipeline(["CAMERA"]),
        lambda time: render_scene([Sign("CAMERA", x, 220)], pan=300 * time),
        5,
    )
    assert_intervals(words, [("CAMERA", 0, 5)])


def test_equal_words_side_by_side_are_separate_records():
    words = stream_frames(
        create_stub_pipeline(["EXIT"]),
        lambda time: render_scene([Sign("EXIT", x - 30 * time, 100) for x in (150, 250)], pan=30 * time),
        3,
    )
    assert_intervals(words, [("EXIT", 0, 3)] * 2)


def test_brief_occlusion_gives_no_fragment_and_keeps_the_track():
    def get_frame(time):
        frame = render_scene([Sign("GARDEN", 100, 100)])
        if 1 < time < 1.5:
            frame[80:160, 100 + render_sign("GAR").shape[1] - 10 : 260] = 255
        return frame

    pipeline = create_stub_pipeline(["GARDEN", "GAR"])
    assert_intervals(stream_frames(pipeline, get_frame, 3), [("GARDEN", 0, 3)])
    assert pipeline.stats.recognized_box_count == 2


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_number_takes_its_orientation_from_earlier_frames(quarter_turns):
    def get_frame(time):
        return np.rot90(
            render_scene([Sign("GARDEN", 60, 60) if time < 1 else Sign("68", 300, 180)]), quarter_turns
        )

    words = stream_frames(create_stub_pipeline(["GARDEN", "68", "89"]), get_frame, 2)
    assert_intervals(words, [("GARDEN", 0, 1), ("68", 1, 2)])


def test_scrolling_page_is_read_once():
    texts = [f"{word}{number}" for word in WORDS for number in range(10)]
    signs = [Sign(text, 20 + index % 5 * 170, 50 + index // 5 * 45) for index, text in enumerate(texts)]
    pipeline = create_stub_pipeline(texts)
    words = stream_frames(
        pipeline,
        lambda time: render_scene([s._replace(y=s.y - 10 * time) for s in signs], size=(900, 450)),
        2,
    )
    assert_intervals(words, [(text, 0, 2) for text in texts])
    assert pipeline.stats.recognized_box_count == len(texts)


def test_noisy_still_scene_is_read_once_and_seldom_searched():
    rng = np.random.default_rng(0)
    scene = render_scene([Sign("APPLE", 100, 100)])
    pipeline = create_stub_pipeline(WORDS, detector := StubDetector())
    words = stream_frames(
        pipeline,
        lambda _: (scene + rng.normal(0, 2, (*scene.shape[:2], 1))).clip(0, 255).astype(np.uint8),
        12,
        5,
    )
    assert_intervals(words, [("APPLE", 0, 12)])
    assert (len(detector.regions), pipeline.stats.recognized_box_count) == (3, 1)


def test_word_misread_at_first_is_one_record():
    pipeline = create_stub_pipeline(["GARDEN"])
    stub_model = pipeline.recognizer.model
    readings = iter([make_probabilities("GARDEH", {5: {"N": 0.4}})[None]])
    pipeline.recognizer.model = lambda inputs: {"logits": next(readings, stub_model(inputs)["logits"])}
    words = stream_frames(pipeline, lambda _: render_scene([Sign("GARDEN", 100, 100)]), 3)
    assert_intervals(words, [("GARDEN", 0, 3)])
    assert pipeline.stats.recognized_box_count == 2


@pytest.mark.parametrize("is_word_model", [False, True])
def test_box_of_two_words_gives_each_a_track_and_is_read_once(is_word_model):
    class LineDetector(StubDetector):
        def detect_region(self, *arguments):
            quads = super().detect_region(*arguments)
            return compute_line_quad(quads[np.argsort(quads[:, 0, 0])])[None] if len(quads) else quads

    spec = replace(SPEC, alphabet=SPEC.alphabet + " ", is_word_model=is_word_model)
    probabilities = make_probabilities("FIRE EXIT", alphabet=spec.alphabet)[None]
    pipeline = create_stub_pipeline([], LineDetector())
    pipeline.recognizer = Recognizer(lambda _: {"logits": probabilities}, spec)

    def get_frame(time):
        return render_scene([Sign("FIRE", 100, 60 + 30 * time), Sign("EXIT", 182, 60 + 30 * time)])

    assert_intervals(stream_frames(pipeline, get_frame, 3), [("FIRE", 0, 3), ("EXIT", 0, 3)])
    assert pipeline.stats.recognized_box_count == 1


class SplittingDetector(StubDetector):
    """Halves each box, and finds only the left half in its first `partial_count` calls."""

    def __init__(self, partial_count):
        super().__init__()
        self.partial_count = partial_count

    def detect_region(self, *arguments):
        halves = []
        for (left, top), _, (right, bottom), _ in super().detect_region(*arguments):
            halves.append(make_axis_aligned_quad(left, top, (left + right) / 2 - 1, bottom))
            if len(self.regions) > self.partial_count:
                halves.append(make_axis_aligned_quad((left + right) / 2 + 1, top, right, bottom))
        return np.array(halves, np.float32).reshape(-1, 4, 2)


@pytest.mark.parametrize(("partial_count", "expected_read_count"), [(0, 3), (2, 4)])
def test_code_detected_in_halves_is_one_record_from_its_first_half_on(partial_count, expected_read_count):
    pipeline = create_stub_pipeline(["235", "789", "235789"], SplittingDetector(partial_count))
    words = stream_frames(pipeline, lambda time: render_scene([Sign("235789", 100, 60 + 30 * time)]), 3)
    assert_intervals(words, [("235789", 0, 3)])
    assert pipeline.stats.recognized_box_count == expected_read_count


def test_closed_tracks_are_freed():
    stream = FrameStream(create_stub_pipeline(["1045", "1046", "APPLE"], lines=True), True)
    frames = [render_scene([Sign("APPLE", 50, 200), Sign(text, 200, 100)]) for text in ("1045", "1046")]
    record_count = sum(len(stream.push_frame(frames[index % 2], index / 2)) for index in range(100))
    gc.collect()
    assert record_count > 90
    assert sum(type(item) is Track for item in gc.get_objects()) < 10


@pytest.mark.parametrize(("seconds", "expected_read_count"), [(1, 1), (6, 2)])
def test_lasting_word_is_read_until_two_readings_agree(seconds, expected_read_count):
    pipeline = create_stub_pipeline(WORDS)
    probabilities = make_probabilities("APPLE", {0: {"H": 0.03}})[None]
    pipeline.recognizer.model = lambda _: {"logits": probabilities}
    words = stream_frames(pipeline, lambda time: render_scene([Sign("APPLE", 50 + 40 * time, 100)]), seconds)
    assert [word.text for word in words] == ["APPLE"]
    assert pipeline.stats.recognized_box_count == expected_read_count


@pytest.mark.parametrize("offset", [22, 34, 46])
def test_equal_signs_at_one_position_in_successive_frames_are_not_an_overlay(offset):
    """The signs are as far apart as the camera moves between selected frames. A fragment reads as G."""

    def get_frame(time):
        signs = [Sign("GARDEN", WIDTH - offset + 130 * (index + 1) - 325 * time, 100) for index in range(2)]
        return render_scene(signs, pan=325 * time)

    pipeline = create_stub_pipeline(WORDS, best_frame=False)
    probabilities = make_probabilities("G")[None]
    read_word = pipeline.recognizer.model
    pipeline.recognizer.model = lambda inputs: (
        read_word(inputs) if inputs["image"].shape[-1] > 64 else {"logits": probabilities}
    )
    assert [word.text for word in stream_frames(pipeline, get_frame, 5)] == ["GARDEN"] * 2


def test_doubtful_reading_does_not_confirm_a_word():
    pipeline = create_stub_pipeline(WORDS)
    doubtful, confident = (make_probabilities("APPLE", {0: {"H": error}})[None] for error in (0.3, 0.03))
    results = iter([doubtful])
    pipeline.recognizer.model = lambda _: {"logits": next(results, confident)}
    words = stream_frames(pipeline, lambda time: render_scene([Sign("APPLE", 50 + 40 * time, 100)]), 6)
    assert [word.text for word in words] == ["APPLE"]
    assert pipeline.stats.recognized_box_count == 3


def test_word_that_replaces_an_illegible_box_starts_when_it_appears():
    def get_frame(time):
        return render_scene([Sign("#%#%" if time < 2 else "APPLE", 200, 100)])

    assert_intervals(stream_frames(create_stub_pipeline(WORDS), get_frame, 4), [("APPLE", 2, 4)])
