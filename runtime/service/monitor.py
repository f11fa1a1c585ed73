"""Reporting a running `spot` command's health to a status file and to systemd."""

import datetime
import json
import logging
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ..io.files import write_atomically
from ..io.records import Record
from ..outputs.base import RecordOutput
from .image_health import ImageHealthMonitor, ImageState
from .systemd import send_notification

if TYPE_CHECKING:
    from ..video.frames import VideoFrame
    from ..video.sources.base import FrameSource

logger = logging.getLogger("e2vts")

STATUS_FORMAT_VERSION = 1
REPORT_INTERVAL_SECONDS = 2.0
_IMAGE_CHECK_INTERVAL_SECONDS = 5.0
_FRAME_RATE_WINDOW = 5  # Reports over which the frame rate is averaged.


class ServiceMonitor:
    """While entered, writes `status_path`, if given, and feeds systemd's watchdog from a thread.

    The service is ready at its first frame. The watchdog is fed only while frames are processed or the
    source is trying to reconnect, so a hang anywhere in the pipeline lets it expire.
    """

    def __init__(self, status_path: Path | None, build_id: str, output: RecordOutput) -> None:
        self._status_path = status_path
        self._build_id = build_id
        self._output = output
        self._start_time = time.monotonic()
        self._source: FrameSource | None = None
        self._image_monitor = ImageHealthMonitor()
        self._image_state: ImageState | None = None
        self._image_check_time = float("-inf")
        self._frame_time: float | None = None
        self._frame_counts: list[tuple[float, int]] = []
        self._connection_attempt_count = 0
        self._record_count = 0
        self._last_word: tuple[str, float] | None = None
        self._has_write_failed = False
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run_reporter, daemon=True)

    def __enter__(self) -> Self:
        self._write_status("starting")  # On this thread, so that an unwritable path fails the command.
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        self._try_write_status("stopped")

    def observe_source(self, source: "FrameSource") -> None:
        self._source = source
        self._frame_counts = []
        self._image_monitor = ImageHealthMonitor()

    def observe_frame(self, frame: "VideoFrame") -> None:
        now = time.monotonic()
        if now - self._image_check_time >= _IMAGE_CHECK_INTERVAL_SECONDS:
            self._image_check_time = now
            image_state = self._image_monitor.classify_image(frame, now)
            if image_state != (self._image_state or "ok"):
                logger.warning("the image is %s", "normal again" if image_state == "ok" else image_state)
            self._image_state = image_state
        if self._frame_time is None:
            send_notification("READY=1")
        self._frame_time = now

    def observe_record(self, record: Record) -> None:
        self._record_count += 1
        self._last_word = (record["text"], time.monotonic())

    def _run_reporter(self) -> None:
        while not self._stop.wait(REPORT_INTERVAL_SECONDS):
            self.report_status()

    def report_status(self) -> None:
        """Update the status file, and feed the watchdog unless the pipeline is stalled."""
        source = self._source
        if source is None or self._frame_time is None:
            self._try_write_status("starting")
            return
        now = time.monotonic()
        self._frame_counts = [*self._frame_counts[-_FRAME_RATE_WINDOW:], (now, source.stats.frame_count)]
        max_frame_age = 2 * max(REPORT_INTERVAL_SECONDS, source.control.min_interval)
        has_frames = now - self._frame_time <= max_frame_age
        has_attempted = source.stats.connection_attempt_count != self._connection_attempt_count
        if has_attempted:
            self._connection_attempt_count = source.stats.connection_attempt_count
        if has_frames or has_attempted:
            send_notification("WATCHDOG=1")
        self._try_write_status("running" if has_frames else "no frames")

    def _compute_frame_rate(self) -> float | None:
        frame_counts = self._frame_counts
        if len(frame_counts) < 2:
            return None
        start_time, start_count = frame_counts[0]
        end_time, end_count = frame_counts[-1]
        return round((end_count - start_count) / (end_time - start_time), 1)

    def _build_status(self, state: str) -> dict[str, Any]:
        now = time.monotonic()
        last_word = self._last_word
        return {
            "format": STATUS_FORMAT_VERSION,
            "utc": datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
            "build": self._build_id,
            "source": self._source and self._source.name,
            "state": state,
            "uptime_seconds": round(now - self._start_time, 1),
            "frame_rate": self._compute_frame_rate(),
            "image": self._image_state if state != "no frames" else None,
            "records": self._record_count,
            "queued_records": self._output.count_queued_records(),
            "last_word": last_word and last_word[0],
            "last_word_age_seconds": last_word and round(now - last_word[1], 1),
        }

    def _write_status(self, state: str) -> None:
        if self._status_path:
            write_atomically(self._status_path, f"{json.dumps(self._build_status(state))}\n".encode())

    def _try_write_status(self, state: str) -> None:
        try:
            self._write_status(state)
        except OSError as error:
            if not self._has_write_failed:
                logger.warning("could not write %s: %s", self._status_path, error.strerror)
            self._has_write_failed = True
