import logging
import threading
from types import SimpleNamespace

import av
import pytest
from support.stub_video import Sign, StubDetector, create_stub_pipeline, render_scene

from e2vts.runtime import DamagedVideoError
from e2vts.runtime.options import Options
from e2vts.runtime.video.frames import VideoFrame
from e2vts.runtime.video.load import LoadLimiter
from e2vts.runtime.video.pipeline import spot_frames
from e2vts.runtime.video.sources.base import FrameSource, StreamInterrupted

WORDS = ["APPLE", "RIVER", "STONE", "GARDEN"]
SPEED = 80


def render_frame(time):
    signs = [
        Sign(text, 300 + 250 * index - SPEED * time, 40 + 50 * index) for index, text in enumerate(WORDS)
    ]
    return VideoFrame(av.VideoFrame.from_ndarray(render_scene(signs, SPEED * time), format="bgr24"), time)


class GeneratedSource(FrameSource):
    def __init__(self, items, options, is_live=False):
        super().__init__("generated", options, threading.Event())
        self.is_live = self.is_streaming = is_live
        self._items = items

    def read_frames(self):
        for item in self._items:
            self.stats.frame_count += 1
            yield item


def spot_items(items, detector=None, is_live=False, observer=None, **settings):
    pipeline = create_stub_pipeline(WORDS, detector, **settings)
    return spot_frames(GeneratedSource(items, pipeline.options, is_live), pipeline, observer)


def test_threads_do_not_change_the_records():
    frames = [render_frame(index / 10) for index in range(120)]
    serial, parallel = (
        [
            (word.text, word.track, word.start, word.end, word.quad.tolist())
            for word in spot_items(frames, threads=count)
        ]
        for count in (1, 4)
    )
    assert serial == parallel and [row[0] for row in serial] == WORDS


@pytest.mark.parametrize("threads", [1, 2])
def test_source_error_is_raised_after_the_pending_words(threads):
    def generate_frames():
        yield render_frame(0)
        raise DamagedVideoError("cut off")

    words = spot_items(generate_frames(), threads=threads)
    assert next(words).text == "APPLE"
    with pytest.raises(DamagedVideoError):
        next(words)


def test_abandoned_iterator_ends_its_threads():
    threads_before = set(threading.enumerate())
    words = spot_items((render_frame(index / 10) for index in range(300)), threads=2)
    next(words)
    words.close()
    assert not [t for t in set(threading.enumerate()) - threads_before if "ThreadPool" not in t.name]


def test_outage_ends_the_tracks():
    items = [render_frame(0), StreamInterrupted(), render_frame(0.1)]
    assert [(word.text, word.track) for word in spot_items(items)] == [("APPLE", 1), ("APPLE", 2)]


def test_observer_can_locate_words_in_every_frame():
    class Observer:
        needs_all_frames = True

        def observe_source(self, source):
            self.positions = []

        def observe_frame(self, frame, duration, tracker):
            ((quad, _),) = tracker.locate_words(frame)
            self.positions.append(quad[0, 0] + SPEED * frame.time)

    list(spot_items([render_frame(index / 30) for index in range(25)], observer=(observer := Observer())))
    assert observer.positions == pytest.approx([310] * 25, abs=1.5)


def test_throttled_pipeline_detects_less_often_warns_and_keeps_one_track_per_word(caplog, monkeypatch):
    """Each detection lasts for 15 frames of the live source, whatever the speed of this computer."""
    monkeypatch.setattr(logging.getLogger("e2vts"), "propagate", True)
    permits = threading.Semaphore(0)
    consumed = threading.Semaphore(0)
    has_ended = threading.Event()
    detection_times = []

    class SlowDetector(StubDetector):
        def detect_region(self, view, *arguments):
            detection_times.append(view.time)
            for _ in range(15):
                permits.release()
                while not has_ended.is_set() and not consumed.acquire(timeout=0.05):
                    pass
            return super().detect_region(view, *arguments)

    class Observer:
        needs_all_frames = False

        def observe_source(self, source):
            permits.release()

        def observe_frame(self, frame, duration, tracker):
            permits.release()

    def generate_frames():
        for index in range(140):
            assert permits.acquire(timeout=30)
            yield render_frame(index / 10)
            consumed.release()
        has_ended.set()

    words = list(spot_items(generate_frames(), SlowDetector(), is_live=True, observer=Observer()))
    assert sorted(text for text, _ in {(word.text, word.track) for word in words}) == sorted(WORDS)
    assert 7 <= len(set(detection_times)) <= 11
    assert "cannot keep up" in caplog.text


@pytest.mark.parametrize(
    ("cause", "is_warning_expected"), [("stale frames", True), ("keyframes", True), ("slow camera", False)]
)
def test_low_rate_is_a_warning_if_the_source_discards_frames(caplog, monkeypatch, cause, is_warning_expected):
    """One frame a second reaches the scheduler, and the detector is never busy."""
    monkeypatch.setattr(logging.getLogger("e2vts"), "propagate", True)
    source = GeneratedSource([], Options(), is_live=True)
    source.control.keyframes_only = cause == "keyframes"
    limiter = LoadLimiter(source, Options(), 1)
    for time in range(1, 7):
        source.stats.frame_count += 1 if cause == "slow camera" else 30
        source.stats.stale_frame_count += 9 * (cause == "stale frames")
        assert not limiter.is_busy()
        limiter.start_frame(SimpleNamespace(time=time, steps=[SimpleNamespace(seconds=1)]))
        limiter.finish_frame()
    assert ("rate is 1.0 a second instead of 2.5" in caplog.text) == is_warning_expected
