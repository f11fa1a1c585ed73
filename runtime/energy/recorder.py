"""Polling a meter on a background thread."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..errors import E2vtsError
from .meters import open_meter
from .meters.base import Meter, MeterError, MeterRangeError
from .power_log import IncompleteLogError, read_power_log
from .trace import EnergyIntegral, PowerTrace

logger = logging.getLogger("e2vts")

UNIX_OFFSET = time.time() - time.monotonic()
"""Added to the monotonic clock, it gives Unix times that are immune to clock adjustments."""
_ASSUMED_LOG_PERIOD_SECONDS = 1.0  # Typical of logging meters; used until the log has been read.
_LOG_FLUSH_TIMEOUT_SECONDS = 5.0  # How long a logger may take to write the run's last reading.
_LOG_POLL_SECONDS = 0.25
_JOIN_TIMEOUT_SECONDS = 2.0  # The longest that one reading blocks: the timeout of `vcgencmd`.


def get_unix_time() -> float:
    """Return the Unix time, advancing with the monotonic clock."""
    return time.monotonic() + UNIX_OFFSET


class PowerRecording:
    """The readings since `start`, in Unix seconds. `trace` is complete once `record_power` has ended.

    With `max_readings`, `trace` holds only the latest readings, and `integrate_total` covers them all.
    """

    def __init__(self, trace: PowerTrace, max_readings: int | None = None) -> None:
        self.trace = trace
        self.start = get_unix_time()
        self.range_error: str | None = None
        self._max_readings = max_readings
        self._folded_energy = EnergyIntegral(0.0, 0.0, 0.0)
        self._folded_end = self.start

    def add_reading(self, unix_time: float, watts: float) -> None:
        trace = self.trace
        if self._max_readings and len(trace.times) >= self._max_readings:
            self._folded_energy = self._compute_total(trace.times[-1])
            self._folded_end = trace.times[-1]
            del trace.times[:-1], trace.watts[:-1]
        trace.times.append(unix_time)
        trace.watts.append(watts)

    def _compute_total(self, end: float) -> EnergyIntegral:
        return self._folded_energy.combine(self.trace.interpolate_energy(self._folded_end, end))

    def integrate_total(self, end: float) -> EnergyIntegral:
        """Integrate the power from `start` to `end`. Raises `E2vtsError` if the gaps are too long."""
        energy = self._compute_total(end)
        self.trace.check_coverage(energy.gap_seconds, end - self.start)
        return energy


@contextlib.contextmanager
def record_power(
    meter_spec: str, power_model: Mapping[str, float], max_readings: int | None = None
) -> Iterator[PowerRecording]:
    """Record the power during the block.

    The first two arguments are `open_meter`'s; `log:FILE[?QUANTITY=NAME&...]` is accepted too.
    Raises `E2vtsError` after the block if the power exceeded the meter's range.
    """
    if meter_spec.startswith("log:"):
        path, _, query = meter_spec.removeprefix("log:").partition("?")
        yield from _record_from_log(Path(path), query.split("&") if query else [])
        return
    meter = open_meter(meter_spec, power_model)
    stop = threading.Event()
    trace = PowerTrace(meter.name, meter.period, meter.is_estimate, meter.is_averaged)
    recording = PowerRecording(trace, max_readings)
    poller = threading.Thread(target=_poll_meter, args=(meter, recording, stop), daemon=True)
    poller.start()
    try:
        yield recording
    finally:
        stop.set()
        poller.join(_JOIN_TIMEOUT_SECONDS + 2 * meter.period)
    if recording.range_error:
        raise E2vtsError(recording.range_error)


def _poll_meter(meter: Meter, recording: PowerRecording, stop: threading.Event) -> None:
    """Add a reading to `recording` every period, and one more after `stop`. Failed readings leave gaps."""
    deadline = time.monotonic() + (meter.period if meter.is_averaged else 0)
    with contextlib.closing(meter):
        while True:
            is_last = stop.wait(deadline - time.monotonic())
            request_time = get_unix_time()
            deadline = max(deadline + meter.period, time.monotonic())
            try:
                watts = meter.read_watts()
                if not 0 < watts < math.inf:
                    raise MeterError(f"invalid reading of {watts:g} W")
                recording.add_reading(request_time, watts)
            except MeterRangeError as error:
                logger.warning("%s", error)  # At once, since a live run may last for hours.
                recording.range_error = str(error)
                return
            except MeterError as error:
                recording.trace.fault = str(error)
            if is_last:
                return


def _record_from_log(path: Path, selections: list[str]) -> Iterator[PowerRecording]:
    if not path.is_file():
        raise E2vtsError(
            f"{path}: no such file; start the logger first, or join its log later with `e2vts power`"
        )
    with contextlib.suppress(IncompleteLogError):  # Any other error shows now, not after the run.
        read_power_log(path, selections, is_growing=True)
    recording = PowerRecording(PowerTrace(f"the log {path.name}", _ASSUMED_LOG_PERIOD_SECONDS))
    yield recording
    end = get_unix_time()
    deadline = end + _LOG_FLUSH_TIMEOUT_SECONDS
    while True:
        power_log = read_power_log(path, selections, is_growing=True)
        if power_log.trace.times[-1] >= end or get_unix_time() >= deadline:
            break
        time.sleep(_LOG_POLL_SECONDS)
    logger.info("%s", power_log.description)
    recording.trace = power_log.trace
