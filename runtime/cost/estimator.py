"""Converting counted work to cycles, and cycles to a board's time and energy."""

import platform
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from ..bundle.manifest import Manifest, TargetProfile
from .tables import CoreCost, ModelCost, compute_total_cycles

_CALIBRATED_THREAD_COUNT = 4  # The threads of `CoreCost.parallel_speedup`.
# Memory. The two constant terms are rounded from the peak resident size on x86-64.
_RUNTIME_BYTES = 110e6
_VIDEO_LIBRARY_BYTES = 40e6
_WEIGHT_COPY_COUNT = 3  # While loading: the file, the graph and the packed weights.
_ACTIVATION_COPY_COUNT = 3  # The allocator's arena grows by doubling, and kernels need scratch space.
_BYTES_PER_FRAME_PIXEL = 36  # 24 frames in YUV 4:2:0: the decoder's references, and those between stages.
_BYTES_PER_IMAGE_PIXEL = 7  # Pillow's copy and the BGR copy.
_CPUINFO = Path("/proc/cpuinfo")


class Range(NamedTuple):
    """An estimate, between the extremes of the calibration."""

    low: float
    typical: float
    high: float


@dataclass(frozen=True)
class BoardEstimator:
    """Estimates for `target`, whose core has the table `core`."""

    target: TargetProfile
    core: CoreCost

    @classmethod
    def from_manifest(cls, manifest: Manifest) -> Self | None:
        """Return the estimator for a bundle's own target, or None if the bundle has no table for it."""
        return cls(manifest.target, manifest.core_cost) if manifest.core_cost else None

    def compute_stage_cycles(
        self, work: Mapping[str, float], models: Mapping[str, ModelCost]
    ) -> dict[str, float]:
        """Return the simulated cycles of each stage that `work` uses, the costliest first.

        Each network of `models` is a stage, named by its task.
        """
        tables = self.core.stages | {task: cost.cycles[self.target.cpu] for task, cost in models.items()}
        cycles = {stage: compute_total_cycles(table, work) for stage, table in tables.items()}
        return {
            stage: cycles[stage] for stage in sorted(cycles, key=lambda name: -cycles[name]) if cycles[stage]
        }

    def estimate_core_seconds(self, cycles: float) -> Range:
        """Return the time that one core takes for simulated `cycles`."""
        return Range(*(cycles * factor / (1e6 * self.target.clock_mhz) for factor in self.core.slowdown))

    def estimate_ms(self, cycles: float) -> float:
        """Return the typical milliseconds that one core takes for simulated `cycles`."""
        return 1000 * self.estimate_core_seconds(cycles).typical

    def compute_usable_cores(self, thread_count: int | None = None) -> float:
        """Return the speed of `thread_count` threads, by default all, relative to one thread."""
        thread_count = min(thread_count or self.target.threads, self.target.threads, _CALIBRATED_THREAD_COUNT)
        return 1 + (self.core.parallel_speedup - 1) * (thread_count - 1) / (_CALIBRATED_THREAD_COUNT - 1)

    def estimate_duration(
        self, core_seconds: float, video_seconds: float, thread_count: int | None = None
    ) -> float:
        """Return the seconds that the board takes. Video is taken as live, so it cannot end early."""
        return max(video_seconds, core_seconds / self.compute_usable_cores(thread_count))

    def estimate_joules(self, core_seconds: float, duration: float = 0) -> float:
        """Return the energy of `core_seconds` of work, plus the idle power over `duration` seconds."""
        power = self.target.power
        return power["idle_watts"] * duration + power["core_watts"] * core_seconds

    def is_this_machine(self) -> bool:
        """Return whether this process runs on the target's kind of core."""
        if platform.machine() != self.target.machine or not _CPUINFO.is_file():
            return False
        return self.core.part in re.findall(r"(?m)^CPU part\s*: (\w+)", _CPUINFO.read_text())


def estimate_memory_mb(models: Mapping[str, ModelCost], peaks: Mapping[str, float]) -> float:
    """Return the process's peak memory in MB, given `PipelineStats.peak_work`."""
    network_bytes = sum(
        _WEIGHT_COPY_COUNT * cost.weight_bytes
        + _ACTIVATION_COPY_COUNT * cost.activation_bytes_per_pixel * peaks.get(f"{task}.pixels", 0)
        for task, cost in models.items()
    )
    video_bytes = _BYTES_PER_FRAME_PIXEL * peaks.get("motion.pixels", 0)
    if video_bytes:
        video_bytes += _VIDEO_LIBRARY_BYTES
    image_bytes = _BYTES_PER_IMAGE_PIXEL * max(
        peaks.get(f"decode.{name}_pixels", 0) for name in ("jpeg", "png")
    )
    return (_RUNTIME_BYTES + network_bytes + video_bytes + image_bytes) / 1e6
