"""Power as a function of time, and its integral."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..errors import E2vtsError

_MAX_SPACING_PERIODS = (
    3.5  # Readings further apart are a gap; this tolerates two consecutive failed readings.
)
_MAX_GAP_FRACTION = 0.1  # The fraction of an interval that may be interpolated across gaps.


class EnergyIntegral(NamedTuple):
    joules: float
    peak_watts: float
    gap_seconds: float
    """Time without readings, across which the power was interpolated."""

    def combine(self, other: "EnergyIntegral") -> "EnergyIntegral":
        """Return the integral over this interval and the adjacent interval of `other`."""
        return EnergyIntegral(
            self.joules + other.joules,
            max(self.peak_watts, other.peak_watts),
            self.gap_seconds + other.gap_seconds,
        )


@dataclass
class PowerTrace:
    """One meter's readings. The field names are the keys of `trace` in the JSON of `bench`."""

    meter: str
    period: float
    """Nominal seconds between readings."""
    is_estimate: bool = False
    is_averaged: bool = False
    """Whether a reading is the mean power since the previous reading, not the instantaneous power."""
    times: list[float] = field(default_factory=list)
    """Unix seconds, ascending."""
    watts: list[float] = field(default_factory=list)
    fault: str | None = None
    """The error message of the last failed reading."""

    def integrate_energy(self, start: float, end: float) -> EnergyIntegral:
        """Integrate the power from `start` to `end`, in Unix seconds.

        Raises `E2vtsError` if more than a tenth of the interval has no readings.
        """
        energy = self.interpolate_energy(start, end)
        self.check_coverage(energy.gap_seconds, end - start)
        return energy

    def check_coverage(self, gap_seconds: float, duration: float) -> None:
        """Raise `E2vtsError` if `gap_seconds` is too large a fraction of `duration` to interpolate."""
        if gap_seconds > _MAX_GAP_FRACTION * duration:
            cause = f" ({self.fault})" if self.fault else ""
            raise E2vtsError(
                f"{self.meter} gave no readings for {gap_seconds:.1f} of {duration:.1f} s{cause}"
            )

    def interpolate_energy(self, start: float, end: float) -> EnergyIntegral:
        """Integrate like `integrate_energy`, but accept gaps of any length."""
        count = min(len(self.times), len(self.watts))  # The polling thread may be between its two appends.
        times = np.array(self.times[:count])
        watts = np.array(self.watts[:count])
        max_spacing = _MAX_SPACING_PERIODS * self.period
        edges = np.concatenate([[start], times[(times > start) & (times < end)], [end]])
        durations = np.diff(edges)
        # A segment is a gap if the readings on its two sides, possibly outside the interval, are far apart.
        next_indices = np.searchsorted(times, edges[:-1], "right")
        spacing = np.diff(np.concatenate([[-np.inf], times, [np.inf]]))[next_indices]
        is_gap = np.where(np.isinf(spacing), durations, spacing) > max_spacing
        if not ((times > start - max_spacing) & (times < end + max_spacing)).any():
            return EnergyIntegral(0.0, 0.0, end - start)
        gap_seconds = float(durations[is_gap].sum())
        if self.is_averaged:
            levels = watts[np.minimum(next_indices, count - 1)]
            return EnergyIntegral(float(levels @ durations), float(levels.max()), gap_seconds)
        levels = np.interp(edges, times, watts)
        return EnergyIntegral(float(np.trapezoid(levels, edges)), float(levels.max()), gap_seconds)
