"""Frame counters, work counters and stage timers."""

import contextlib
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass
class PipelineStats:
    """Totals over every input that a pipeline has processed."""

    frame_count: int = 0
    """Images and video frames received."""
    stale_frame_count: int = 0
    """Live frames dropped because processing lagged."""
    sampled_frame_count: int = 0
    """Video frames examined for motion."""
    blurred_frame_count: int = 0
    """Sampled frames that stage I rejected for a sharper one."""
    edge_rejection_count: int = 0
    """Detections that stage II skipped."""
    early_exit_count: int = 0
    """Detections that stage III stopped."""
    detection_count: int = 0
    """Detections that ran to completion."""
    recognized_box_count: int = 0
    video_seconds: float = 0.0
    cpu_seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """Process CPU time by stage name. Stages that run at once share it equally."""
    work: Counter[str] = field(default_factory=Counter)
    """Units of work, as `STAGE.QUANTITY`, from which `cost` estimates cycles. Timing does not affect them."""
    peak_work: Counter[str] = field(default_factory=Counter)
    """The largest count of each unit in one call of `count_work`."""
    spans: list[tuple[str, float, float]] | None = None
    """Set to a list to record each stage's name, start and end, in seconds on the monotonic clock."""

    _active_stages: list[str] = field(default_factory=list, repr=False, compare=False)
    _cpu_time: float = field(default=0.0, repr=False, compare=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False, compare=False)

    def count_work(self, stage: str, **quantities: int) -> None:
        """Add `quantities` to the work of `stage`."""
        with self._lock:
            for quantity, count in quantities.items():
                unit = f"{stage}.{quantity}"
                self.work[unit] += count
                self.peak_work[unit] = max(self.peak_work[unit], count)

    @contextlib.contextmanager
    def measure_stage(self, name: str, **quantities: int) -> Iterator[None]:
        """Add the duration of the `with` block, and `quantities` of work, to the stage `name`."""
        self.count_work(name, **quantities)
        start = time.monotonic()
        with self._lock:
            self._distribute_cpu_time()
            self._active_stages.append(name)
        try:
            yield
        finally:
            with self._lock:
                self._distribute_cpu_time()
                self._active_stages.remove(name)
            if self.spans is not None:
                self.spans.append((name, start, time.monotonic()))

    def _distribute_cpu_time(self) -> None:
        previous_time, self._cpu_time = self._cpu_time, time.process_time()
        for name in self._active_stages:
            self.cpu_seconds[name] += (self._cpu_time - previous_time) / len(self._active_stages)
