import math
from types import SimpleNamespace

import numpy as np
import pytest
from support.stub_video import (
    SPEC,
    Sign,
    create_stub_pipeline,
    make_probabilities,
    render_scene,
    stream_frames,
)

from e2vts.runtime.options import Options
from e2vts.runtime.recognition.fusion import Posterior, fuse_readings
from e2vts.runtime.tracking.config import TrackerConfig
from e2vts.runtime.tracking.emitter import TrackEmitter
from e2vts.runtime.tracking.track import Observation, Snapshot, Track


def render_visit(time):
    return render_scene([Sign("OFFICE", 100, 100)] * bool(time < 5))


def test_stream_reports_a_word_early_and_updates_its_end():
    early, final = stream_frames(create_stub_pipeline(["OFFICE"]), render_visit, 9, early_records=True)
    assert (early.text, early.track, early.start) == (final.text, final.track, final.start)
    assert (early.end, final.end) == (pytest.approx(2, abs=0.4), pytest.approx(5, abs=0.4))


def test_file_reports_a_word_once():
    (word,) = stream_frames(create_stub_pipeline(["OFFICE"]), render_visit, 9)
    assert (word.start, word.end) == (0, pytest.approx(5, abs=0.4))


@pytest.mark.parametrize(("early_records", "record_count"), [(False, 1), (True, 2)])
def test_line_is_one_record_although_its_words_pass_in_turn(early_records, record_count):
    def get_frame(time):
        signs = [Sign("FIRE", 250 - 60 * time, 100), Sign("EXIT", 328 - 60 * time, 100)]
        return render_scene(signs, pan=60 * time)

    pipeline = create_stub_pipeline(["FIRE", "EXIT"], lines=True)
    words = stream_frames(pipeline, get_frame, 9, early_records=early_records)
    assert [(word.text, word.track) for word in words] == [("FIRE EXIT", 1)] * record_count
    assert words[-1].end == pytest.approx(5.5, abs=0.5)


def create_read_track(number, text, confidence):
    quad = np.zeros((4, 2))
    track = Track(number, quad, None, 0, 3)
    posterior = Posterior(text, confidence, make_probabilities(text), SPEC.alphabet)
    track.add_observation(Observation(Snapshot(quad, None, 0, None), posterior), 1, fuse_readings)
    return track


@pytest.mark.parametrize(
    ("text", "confidence", "is_reported"),
    [("WORLD", 0.95, True), ("WORLD", 0.7, False), ("HAND", 0.95, False), ("9606", 0.95, False)],
)
def test_overlapping_track_is_reported_only_if_it_is_clearly_another_word(text, confidence, is_reported):
    texts = collect_texts(create_read_track(1, "HANG", 0.99), create_read_track(2, text, confidence))
    assert texts == ["HANG", *[text] * is_reported]


def collect_texts(whole, *rivals):
    """Return the texts that are reported for the track `whole` and its `rivals`."""
    for rival in rivals:
        whole.link_rival(rival)
    tracker = SimpleNamespace(config=TrackerConfig(), close_tracks=lambda _: [whole, *rivals])
    records = TrackEmitter(Options(), is_streaming=False).collect_records(tracker, math.inf)
    return [record.text for record in records]


@pytest.mark.parametrize(
    ("parts", "expected"), [(("FIRE", "EXIT"), ["FIRE", "EXIT"]), (("FIR", "FIRE"), ["FIREEXIT"])]
)
def test_box_counts_as_two_words_only_if_its_parts_lie_side_by_side(parts, expected):
    rivals = [create_read_track(number, text, 0.99) for number, text in enumerate(parts, 2)]
    assert collect_texts(create_read_track(1, "FIREEXIT", 0.99), *rivals) == expected


@pytest.mark.parametrize(("confidence", "expected"), [(0.7, ["HARBOUR", "42"]), (0.5, ["42"])])
def test_short_word_within_the_box_of_a_legible_long_one_does_not_suppress_it(confidence, expected):
    assert (
        collect_texts(create_read_track(1, "HARBOUR", confidence), create_read_track(2, "42", 1)) == expected
    )
