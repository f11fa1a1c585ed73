"""The Pi 5's power-management IC, and any Pi's throttling flags, through `vcgencmd`."""

import re
import subprocess

from .base import Meter, MeterError

THROTTLED_NOW_MASK = 0xF
"""The bits of `read_throttling_flags` that describe the present state."""
_READING_PATTERN = re.compile(r"(\w+)_([AV]) \w+\(\d+\)=([\d.]+)[AV]")
# The rails exclude regulator losses. This correction is jfikar/RPi5-power's fit to a USB-C meter.
_CORRECTION_GAIN = 1.1451
_CORRECTION_OFFSET_WATTS = 0.5879
_VCGENCMD_TIMEOUT_SECONDS = 2


def _run_vcgencmd(command: str) -> str:
    try:
        return subprocess.run(
            ["vcgencmd", command],
            capture_output=True,
            text=True,
            timeout=_VCGENCMD_TIMEOUT_SECONDS,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        raise MeterError(f"`vcgencmd {command}` failed") from None


class PmicMeter(Meter):
    """Sums voltage times current over the rails. A reading fails if a rail seen earlier is missing."""

    name = "the Pi 5's PMIC"
    period = 1.0  # Each reading starts a process.

    def __init__(self, _argument: str = "") -> None:
        self._known_rails: set[str] = set()
        self.read_watts()

    def read_watts(self) -> float:
        output = _run_vcgencmd("pmic_read_adc")
        readings = {(rail, unit): float(value) for rail, unit, value in _READING_PATTERN.findall(output)}
        rails = {rail for rail, unit in readings if unit == "A"}
        if not rails or not rails >= self._known_rails or any((rail, "V") not in readings for rail in rails):
            raise MeterError("the output of `vcgencmd pmic_read_adc` is missing a rail")
        self._known_rails = rails
        rail_watts = sum(readings[rail, "A"] * readings[rail, "V"] for rail in rails)
        return _CORRECTION_GAIN * rail_watts + _CORRECTION_OFFSET_WATTS


def read_throttling_flags() -> int | None:
    """Return the firmware's throttling flags, or None if this is not a Raspberry Pi.

    Bits 0-3 are under-voltage, frequency capping, throttling and the soft temperature limit now.
    Bits 16-19 are the same conditions at any time since boot.
    """
    try:
        return int(_run_vcgencmd("get_throttled").partition("=")[2], 16)
    except (MeterError, ValueError):
        return None
