"""A live source with bounded latency, which reconnects after outages."""

import collections
import logging
import threading
import time
from collections.abc import Generator

import av

from ...errors import E2vtsError
from ...options import Options
from ...text.sanitization import redact_credentials
from ..frames import VideoFrame
from .base import FrameSource, StreamInterrupted
from .cameras import open_live_container
from .decoder import decode_frames
from .network import describe_open_error

logger = logging.getLogger("e2vts")

_MAX_QUEUED_FRAMES = 3
_MAX_LAG_SECONDS = 2.0  # Above this decoding lag, only keyframes are decoded.
_RECOVERED_LAG_SECONDS = 0.5  # Below this lag, normal decoding resumes.
_MAX_CLOCK_DRIFT = 0.001  # Seconds per second between the sender's clock and the local one.
_MIN_RETRY_SECONDS = 0.25  # The reconnection delay doubles from here
_MAX_RETRY_SECONDS = 4.0  # up to here.
_WARNING_INTERVAL_SECONDS = 10
_STOP_POLL_SECONDS = 0.2

_QueueItem = VideoFrame | StreamInterrupted | Exception


class LiveSource(FrameSource):
    """Decodes on a thread, and keeps only the newest frames while the consumer is busy.

    Frame times are seconds on the local monotonic clock since the first frame, so they include
    outages. Only the first connection can fail with an error.
    """

    is_streaming = True
    is_live = True

    def __init__(self, location: str, options: Options, stop: threading.Event) -> None:
        super().__init__(location, options, stop)
        self._queue: collections.deque[_QueueItem] = collections.deque()
        self._queue_changed = threading.Condition()
        self._closed = threading.Event()
        self._start_time: float | None = None
        self._outage_start_time: float | None = None
        self._warning_time = float("-inf")
        self._last_frame_time = 0.0

    def read_frames(self) -> Generator[VideoFrame | StreamInterrupted, None, None]:
        """Yield the newest frames, and `StreamInterrupted` at each outage, until `stop` is set."""
        reader = threading.Thread(target=self._run_reader, daemon=True)
        reader.start()
        try:
            while not self.stop.is_set() and not self._closed.is_set():
                with self._queue_changed:
                    if not self._queue_changed.wait_for(lambda: self._queue, _STOP_POLL_SECONDS):
                        continue
                    item = self._queue.popleft()
                if isinstance(item, Exception):
                    raise item
                yield item
        finally:
            self._closed.set()
            reader.join(1)

    def close(self) -> None:
        self._closed.set()

    def _run_reader(self) -> None:
        retry_delay = _MIN_RETRY_SECONDS
        while not self._closed.is_set():
            self.stats.connection_attempt_count += 1
            try:
                self._read_connection()
                cause = "the stream ended"
            except av.ExitError:
                cause = "timed out"
            except (av.FFmpegError, OSError) as error:
                cause = redact_credentials(describe_open_error(self.location, error))
            except E2vtsError as error:
                if self._start_time is None:
                    self._enqueue(error)
                    return
                cause = str(error).removeprefix(f"{self.name}: ")  # Such as a sender with only audio.
            except Exception as error:
                self._enqueue(error)
                return
            if self._closed.is_set():
                return
            if self._start_time is None:
                self._enqueue(E2vtsError(f"{self.name}: no video ({cause})"))
                return
            if self._outage_start_time is None:
                self._outage_start_time = self._start_time + self._last_frame_time
                retry_delay = _MIN_RETRY_SECONDS
                logger.warning(
                    "%s: lost at %.1f s (%s); reconnecting", self.name, self._last_frame_time, cause
                )
                self._enqueue(StreamInterrupted())
            self._closed.wait(retry_delay)
            retry_delay = min(2 * retry_delay, _MAX_RETRY_SECONDS)

    def _read_connection(self) -> None:
        with open_live_container(self.location, self.options.timeout, self._closed) as container:
            # The frame with the lowest latency defines the offset from the stream's clock to the local one.
            clock_offset = float("inf")
            previous_time = 0.0
            has_clock = not self.location.startswith("camera:")
            self.control.keyframes_only = False
            frames = decode_frames(container, self.name, self.options, self.control, self.stats, is_live=True)
            for frame in frames:
                now = time.monotonic()
                if self._closed.is_set():
                    return
                if self._outage_start_time is not None:
                    logger.warning("%s: back after %.1f s", self.name, now - self._outage_start_time)
                    self._outage_start_time = None
                max_drift = _MAX_CLOCK_DRIFT * (frame.time - previous_time) if has_clock else float("inf")
                clock_offset = min(clock_offset + max_drift, now - frame.time)
                previous_time = frame.time
                capture_time = clock_offset + frame.time
                if self._start_time is None:
                    self._start_time = capture_time
                self._update_skipping(now - capture_time)
                frame.time = self._last_frame_time = max(
                    self._last_frame_time, capture_time - self._start_time
                )
                frame.utc = time.time() - (now - capture_time)
                self._enqueue_frame(frame)

    def _update_skipping(self, lag_seconds: float) -> None:
        if lag_seconds > _MAX_LAG_SECONDS and not self.control.keyframes_only:
            logger.warning("%s: decoding is %.1f s behind; skipping to keyframes", self.name, lag_seconds)
        max_lag = _RECOVERED_LAG_SECONDS if self.control.keyframes_only else _MAX_LAG_SECONDS
        self.control.keyframes_only = lag_seconds > max_lag

    def _enqueue(self, item: _QueueItem) -> None:
        with self._queue_changed:
            self._queue.append(item)
            self._queue_changed.notify()

    def _enqueue_frame(self, frame: VideoFrame) -> None:
        """Queue `frame`, dropping the oldest frames beyond the limit but no other items."""
        with self._queue_changed:
            stale = [item for item in self._queue if isinstance(item, VideoFrame)][: 1 - _MAX_QUEUED_FRAMES]
            for item in stale:
                self._queue.remove(item)
            self._enqueue(frame)
        self.stats.stale_frame_count += len(stale)
        if stale and time.monotonic() - self._warning_time > _WARNING_INTERVAL_SECONDS:
            self._warning_time = time.monotonic()
            logger.warning(
                "%s: falling behind; %d stale frames dropped so far", self.name, self.stats.stale_frame_count
            )
