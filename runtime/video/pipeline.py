"""The video pipeline: scheduler, search, tracker and emitter, on one thread or on three."""

import contextlib
import math
from collections.abc import Generator, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from ..errors import E2vtsError
from ..geometry.quads import transform_points
from ..imaging.viewport import apply_viewport, translate_to_source
from ..imaging.views import ImageView
from ..pipeline import ImagePipeline
from ..results import Word
from ..tracking.emitter import TrackEmitter
from ..tracking.tracker import Tracker
from .frames import VideoFrame
from .load import LoadLimiter
from .prefetch import prefetch_items
from .scheduler import DetectionScheduler, SelectedFrame
from .search import SearchResult, TextSearch
from .sources.base import FrameSource, StreamInterrupted

_PREFETCH_COUNT = 2  # Frames between stages, which even out postponed searches; each is up to 10 MB at 1080p.


class VideoTracker:
    """Turns frames into records in three steps, each of which may run on a thread of its own.

    `select_frame` feeds `search_frame`, which feeds `update_tracks`. With `is_streaming`, words that
    stay in view are reported early.
    """

    def __init__(self, pipeline: ImagePipeline, is_streaming: bool) -> None:
        pipeline = pipeline.create_video_pipeline()
        self.options = pipeline.options
        self.scheduler = DetectionScheduler(pipeline.options, pipeline.stats)
        self._search = TextSearch(pipeline)
        self._tracker = Tracker(pipeline)
        self._emitter = TrackEmitter(pipeline.options, is_streaming)

    def select_frame(
        self, view: ImageView, time: float, utc: float | None = None, *, is_busy: bool = False
    ) -> SelectedFrame | None:
        """Pass a sampled frame to the scheduler, after `rotate` and `roi`."""
        return self.scheduler.add_frame(apply_viewport(view, self.options), time, utc, is_busy=is_busy)

    def search_frame(self, frame: SelectedFrame | None, is_last: bool = False) -> SearchResult | None:
        """Detect text in `frame`, if there is one. With `is_last`, no search is left for later."""
        return self._search.search_frame(frame, is_last)

    def update_tracks(self, result: SearchResult | None, is_last: bool = False) -> list[Word]:
        """Apply `result`, and return the records that are due. With `is_last`, every track ends."""
        words = []
        if result is not None:
            self._tracker.update(result)
            words += self._emitter.collect_records(self._tracker, math.inf if is_last else result.frame.time)
        elif is_last:
            words += self._emitter.collect_records(self._tracker, math.inf)
        for word in [*words, *(part for line in words for part in line.parts)]:
            word.quad = translate_to_source(word.quad, self.options)
        return words

    def locate_words(self, frame: VideoFrame) -> list[tuple[np.ndarray, str]]:
        """Return the quad in the latest `frame` and the text of each word in view, for drawing."""
        view = apply_viewport(frame, self.options)
        words = []
        for track in self._tracker.tracks:
            if track.is_visible and self._emitter.compute_confidence(track) >= self.options.min_confidence:
                quad = transform_points(track.quad, self.scheduler.predict_motion(frame.time))
                if track.velocity is not None:
                    quad += (frame.time - track.end) * track.velocity
                match = track.template.match(view, quad)
                if match.correlation >= self._tracker.config.min_correlation:
                    words.append((translate_to_source(match.quad, self.options), track.text))
        return words


class FrameObserver(Protocol):
    """Receives frames, to show progress or to annotate them: all of them, or the selected ones."""

    needs_all_frames: bool

    def observe_source(self, source: FrameSource) -> None:
        """Handle the start of `source`, before its first frame."""

    def observe_frame(self, frame: VideoFrame, duration: float | None, tracker: VideoTracker) -> None:
        """Handle `frame` of a video that lasts `duration` seconds, if that is known."""


class _Task(NamedTuple):
    """What passes from stage to stage."""

    latest: VideoFrame | None
    """The newest frame, for the observer; None when the video ends or is interrupted."""
    selected: SelectedFrame | None


def spot_frames(
    source: FrameSource, pipeline: ImagePipeline, observer: FrameObserver | None = None
) -> Iterator[Word]:
    """Yield the records of `source`. Pending records are yielded before an error of the source is raised."""
    tracker = VideoTracker(pipeline, source.is_streaming)
    needs_all_frames = observer is not None and observer.needs_all_frames
    is_parallel = (pipeline.options.threads or 1) > 1 and not needs_all_frames
    limiter = None
    if source.is_live and not needs_all_frames:
        limiter = LoadLimiter(source, pipeline.options, 2 if is_parallel else 1)
    if observer is not None:
        observer.observe_source(source)

    tasks = _select_frames(source, pipeline, tracker, limiter, needs_all_frames)
    if is_parallel or limiter:  # A live camera's motion must be followed while the detector runs.
        tasks = prefetch_items(tasks, _PREFETCH_COUNT)
    results = _search_frames(tasks, tracker)
    if is_parallel:
        results = prefetch_items(results, _PREFETCH_COUNT)
    with contextlib.closing(results), contextlib.closing(source):
        for latest, result in results:
            words = tracker.update_tracks(result, is_last=latest is None)
            if limiter and result and latest is not None:
                limiter.finish_frame()
            if observer is not None and latest is not None:
                observer.observe_frame(latest, source.duration, tracker)
            yield from words


def _select_frames(
    source: FrameSource,
    pipeline: ImagePipeline,
    tracker: VideoTracker,
    limiter: LoadLimiter | None,
    needs_all_frames: bool,
) -> Generator[_Task, None, None]:
    stats = pipeline.stats
    frames = source.read_frames()
    time = 0.0
    source_error = None
    try:
        while True:
            source.control.min_interval = 0 if needs_all_frames else tracker.scheduler.sample_interval
            with stats.measure_stage("decode"):
                frame = next(frames, None)
            if frame is None:
                break
            if isinstance(frame, StreamInterrupted):
                yield _Task(None, tracker.scheduler.finish())
                continue
            selected = None
            if not needs_all_frames or tracker.scheduler.needs_sample(frame.time):
                time = frame.time
                selected = tracker.select_frame(
                    frame, time, frame.utc, is_busy=bool(limiter and limiter.is_busy())
                )
            if limiter and selected:
                limiter.start_frame(selected)
            if selected or needs_all_frames:
                yield _Task(frame, selected)
    except E2vtsError as error:
        source_error = error
    finally:
        frames.close()
        stats.frame_count += source.stats.frame_count
        stats.work.update(source.stats.work)
        stats.stale_frame_count += source.stats.stale_frame_count
        stats.video_seconds += time if source.is_live else max(time, source.stats.seconds)
    yield _Task(None, tracker.scheduler.finish())
    if source_error:
        raise source_error


def _search_frames(
    tasks: Generator[_Task, None, None], tracker: VideoTracker
) -> Generator[tuple[VideoFrame | None, SearchResult | None], None, None]:
    with contextlib.closing(tasks):
        for latest, selected in tasks:
            yield latest, tracker.search_frame(selected, is_last=latest is None)
