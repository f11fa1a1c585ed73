"""Logging the energy of one run, for `spot --meter`."""

import contextlib
import logging
from collections.abc import Iterator, Mapping

from .recorder import get_unix_time, record_power

_MIN_READING_COUNT = 4  # Fewer instantaneous readings cannot represent a run's mean power.
_MAX_READING_COUNT = 1024  # Older readings are folded into a running total, so that memory is bounded.

logger = logging.getLogger("e2vts")


@contextlib.contextmanager
def log_energy(meter_spec: str, power_model: Mapping[str, float]) -> Iterator[None]:
    """Record the power during the block, and then log its energy. The arguments are `record_power`'s."""
    with record_power(meter_spec, power_model, max_readings=_MAX_READING_COUNT) as recording:
        yield
        end = get_unix_time()
    trace = recording.trace
    duration = end - recording.start
    if not trace.is_averaged and duration < _MIN_READING_COUNT * trace.period:
        logger.warning(
            "the run was too short for %s; `bench` repeats it until it is long enough", trace.meter
        )
        return
    energy = recording.integrate_total(end)
    gaps = f"; {energy.gap_seconds:.1f} s without readings were interpolated" if energy.gap_seconds else ""
    logger.info(
        "%.3g J in %.1f s, idle included: mean %.2f W, peak %.2f W, by %s%s",
        energy.joules,
        duration,
        energy.joules / duration,
        energy.peak_watts,
        trace.meter,
        gaps,
    )
