"""Progress reporting: the progress bar, the annotated video and the final summary."""

import contextlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..stats import PipelineStats

if TYPE_CHECKING:
    from ..service.monitor import ServiceMonitor
    from ..video.frames import VideoFrame
    from ..video.pipeline import VideoTracker
    from ..video.sources.base import FrameSource
    from ..video.writer import VideoWriter

_BAR_DELAY_SECONDS = 0.5  # Shorter runs show no bar.


@contextlib.contextmanager
def open_progress_bar(**settings: Any) -> Iterator[Any]:
    """Yield a tqdm bar with `settings` if stderr is a terminal; otherwise None, without importing tqdm."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    with tqdm(leave=False, delay=_BAR_DELAY_SECONDS, **settings) as bar:
        yield bar


class ProgressObserver:
    """A `FrameObserver` that updates `bar` and `monitor`, and annotates to `writer`; each may be None."""

    def __init__(self, bar: Any, writer: "VideoWriter | None", monitor: "ServiceMonitor | None") -> None:
        self._bar = bar
        self._monitor = monitor
        self._writer = writer
        self.needs_all_frames = writer is not None

    def observe_source(self, source: "FrameSource") -> None:
        if self._monitor is not None:
            self._monitor.observe_source(source)

    def observe_frame(self, frame: "VideoFrame", duration: float | None, tracker: "VideoTracker") -> None:
        if self._monitor is not None:
            self._monitor.observe_frame(frame)
        if self._bar is not None:
            self._bar.total = duration and round(duration)
            self._bar.update(int(frame.time) - self._bar.n)
        if self._writer is not None:
            from ..video.annotation import write_annotated_frame

            write_annotated_frame(self._writer, frame, tracker)


def format_summary(stats: PipelineStats, record_count: int, cpu_seconds: float) -> str:
    """Return one line with the run's totals and the number of frames that each stage dropped."""
    filtered_counts = {
        "blurrier (stage I)": stats.blurred_frame_count,
        "without edges (stage II)": stats.edge_rejection_count,
        "by early exit (stage III)": stats.early_exit_count,
    }
    processed_count = sum(filtered_counts.values()) + stats.detection_count
    skipped_counts = {
        "stale": stats.stale_frame_count,
        "between samples or unchanged": max(0, stats.frame_count - processed_count - stats.stale_frame_count),
    }
    drops = [f"{count} {reason}" for reason, count in skipped_counts.items() if count]
    drops += [f"{count} {reason}" for reason, count in filtered_counts.items()]
    duration = f" ({stats.video_seconds:.1f} s of video)" if stats.video_seconds else ""
    return (
        f"{record_count} records from {stats.frame_count} frames{duration} in {cpu_seconds:.2f} CPU s; "
        f"dropped {', '.join(drops)}; {stats.detection_count} fully detected"
    )
