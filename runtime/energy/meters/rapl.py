"""An x86 processor's RAPL energy counters, through the kernel's powercap interface."""

import time
from pathlib import Path

from .base import SYSFS, Meter, MeterError, read_integer

_MAX_PLAUSIBLE_WATTS = 2000  # Above any server's packages, so a larger value is a counter reset.


class RaplMeter(Meter):
    """Sums the package zones only: the other zones are subsets or supersets of them."""

    name = "RAPL"
    period = 0.1
    is_averaged = True

    def __init__(self, _argument: str = "", sysfs: Path = SYSFS) -> None:
        name_files = sorted(sysfs.glob("class/powercap/intel-rapl:*/name"))
        self._zones = [file.parent for file in name_files if file.read_text().startswith("package")]
        if not self._zones:
            raise MeterError("this computer has no RAPL counters")
        self._counter_ranges = [read_integer(zone / "max_energy_range_uj") for zone in self._zones]
        self._time = time.monotonic()
        self._counters = self._read_counters()

    def _read_counters(self) -> list[int]:
        """Return each zone's cumulative energy in microjoules."""
        return [read_integer(zone / "energy_uj") for zone in self._zones]

    def read_watts(self) -> float:
        now = time.monotonic()
        counters = self._read_counters()
        if counters == self._counters:
            raise MeterError("the RAPL counters have stopped")
        microjoules = sum(
            (current - previous) % counter_range
            for previous, current, counter_range in zip(
                self._counters, counters, self._counter_ranges, strict=True
            )
        )
        watts = microjoules / 1e6 / (now - self._time)
        self._time = now
        self._counters = counters
        if watts > _MAX_PLAUSIBLE_WATTS:
            raise MeterError(f"a RAPL counter was reset: its change implies {watts:.0f} W")
        return watts
