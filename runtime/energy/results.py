"""The typed form of the JSON that `bench` prints. Field names are the JSON keys."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from .trace import PowerTrace

FORMAT_VERSION = 1


@dataclass(frozen=True)
class BenchmarkRun:
    """One repeat: as many passes over the inputs as the meter needs. Counts are totals over the passes."""

    start: float
    """Unix seconds, like `end`."""
    end: float
    cpu_seconds: float
    passes: int
    words: int
    frames: int
    video_seconds: float
    stages: dict[str, float]
    """CPU seconds by pipeline stage."""


@dataclass(frozen=True)
class Measurement:
    """What a benchmark recorded apart from the power. Times are Unix seconds."""

    throttled: bool | None
    """Whether the firmware throttled the CPU during the benchmark; None if it does not report that."""
    idle: tuple[float, float]
    """The start and end of the idle interval."""
    runs: list[BenchmarkRun]
    spans: list[tuple[str, float, float]]
    """The name, start and end of each stage execution."""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        idle_start, idle_end = data["idle"]
        return cls(
            throttled=data["throttled"],
            idle=(idle_start, idle_end),
            runs=[BenchmarkRun(**run) for run in data["runs"]],
            spans=[(name, start, end) for name, start, end in data["spans"]],
        )


@dataclass(frozen=True)
class Statistic:
    """The mean and sample standard deviation over the runs."""

    mean: float
    deviation: float


@dataclass(frozen=True)
class EnergySummary:
    meter: str
    is_estimate: bool
    idle_watts: float
    gap_seconds: float
    cpu_seconds_per_pass: float
    gross: dict[str, Statistic | None]
    """Statistics by name, including idle power; None where no run has a nonzero denominator."""
    net: dict[str, Statistic | None]
    """The same statistics with the idle power subtracted."""
    stage_fractions: dict[str, float]
    """Each stage's fraction of the CPU time; `stage_shares` in the JSON."""


@dataclass(frozen=True)
class BenchmarkResult:
    summary: EnergySummary
    measurement: Measurement
    trace: PowerTrace

    def to_json(self) -> dict[str, Any]:
        summary = asdict(self.summary)
        summary["stage_shares"] = summary.pop("stage_fractions")
        return {"format": FORMAT_VERSION, **summary, **asdict(self.measurement), "trace": asdict(self.trace)}
