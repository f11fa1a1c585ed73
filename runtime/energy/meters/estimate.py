"""A power estimate from the process's CPU time and the target profile's power model."""

import time

from .base import Meter


class CpuTimeEstimator(Meter):
    """Estimates `idle_watts + core_watts * (mean number of busy cores)`."""

    name = "an estimate from CPU time"
    period = 0.1
    is_averaged = True
    is_estimate = True

    def __init__(self, idle_watts: float, core_watts: float) -> None:
        self._idle_watts = idle_watts
        self._core_watts = core_watts
        self._wall_time = time.monotonic()
        self._cpu_time = time.process_time()

    def read_watts(self) -> float:
        wall_time = time.monotonic()
        cpu_time = time.process_time()
        busy_cores = (cpu_time - self._cpu_time) / (wall_time - self._wall_time)
        self._wall_time = wall_time
        self._cpu_time = cpu_time
        return self._idle_watts + self._core_watts * busy_cores
