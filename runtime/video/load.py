"""Lowering a live source's detection rate to what the CPU can sustain."""

import copy
import logging

from ..options import Options
from .scheduler import SelectedFrame
from .sources.base import FrameSource

logger = logging.getLogger("e2vts")

_MEASUREMENT_SECONDS = 5.0  # Of video, over which the rate is averaged.
_MIN_RATE_FRACTION = 0.7  # Of the requested rate; below it, a warning is logged.
_WARNING_INTERVAL_SECONDS = 300.0


class LoadLimiter:
    """Counts the frames in progress, of which there may be `max_pending_count`, and warns of a low rate.

    The scheduler selects no frame while `is_busy`, so frames are spaced by the time that they take.
    One thread calls `finish_frame`, and another calls the other methods.
    """

    def __init__(self, source: FrameSource, options: Options, max_pending_count: int) -> None:
        self._source = source
        self._options = options
        self._max_pending_count = max_pending_count
        self._started_count = 0
        self._finished_count = 0
        self._next_warning_time = 0.0
        self._start_measurement()

    def _start_measurement(self) -> None:
        self._initial_stats = copy.copy(self._source.stats)
        self._measured_count = 0
        self._measured_seconds = 0.0
        self._was_overloaded = False

    def is_busy(self) -> bool:
        """Return whether the next frame must wait."""
        is_busy = self._started_count - self._finished_count >= self._max_pending_count
        self._was_overloaded |= is_busy or self._source.control.keyframes_only
        return is_busy

    def start_frame(self, frame: SelectedFrame) -> None:
        """Record that `frame` has entered the pipeline."""
        self._started_count += 1
        self._measured_count += 1
        self._measured_seconds += sum(step.seconds for step in frame.steps)
        if self._measured_seconds < _MEASUREMENT_SECONDS:
            return
        stats = self._source.stats
        rate = self._measured_count / self._measured_seconds
        # An overloaded source skips and drops frames, so the samples understate the camera's rate.
        frame_rate = (stats.frame_count - self._initial_stats.frame_count) / self._measured_seconds
        expected_rate = min(self._options.look_rate, self._options.sample_rate, frame_rate)
        has_dropped_frames = stats.stale_frame_count > self._initial_stats.stale_frame_count
        is_slow = (self._was_overloaded or has_dropped_frames) and rate < _MIN_RATE_FRACTION * expected_rate
        if is_slow and frame.time >= self._next_warning_time:
            self._next_warning_time = frame.time + _WARNING_INTERVAL_SECONDS
            logger.warning(
                "%s: the CPU cannot keep up; the detection rate is %.1f a second instead of %.3g",
                self._source.name,
                rate,
                expected_rate,
            )
        self._start_measurement()

    def finish_frame(self) -> None:
        """Record that a frame has left the pipeline."""
        self._finished_count += 1
