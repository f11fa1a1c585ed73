"""The interface of a power meter driver."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

SYSFS = Path("/sys")


class MeterError(Exception):
    """The meter is absent, or a reading failed or is invalid."""


class MeterConfigurationError(MeterError):
    """The meter seems to be present, but cannot be used until the user acts."""


class MeterRangeError(MeterError):
    """The power exceeds the meter's range. Interpolating over such readings would omit the peaks."""


class Meter(ABC):
    """A power meter. The constructor takes the text after the colon in `--meter`.

    The constructor raises `MeterError` if the meter is absent.
    """

    name: str
    period: ClassVar[float]
    """Seconds between readings."""
    is_averaged: ClassVar[bool] = False
    """Whether a reading is the mean power since the previous reading, not the instantaneous power."""
    is_estimate: ClassVar[bool] = False

    @abstractmethod
    def read_watts(self) -> float:
        """Return the power in watts, or raise `MeterError`."""

    def close(self) -> None:  # noqa: B027
        """Release the connection to the meter, if the driver holds one."""


def read_integer(path: Path) -> int:
    """Return the integer in the sysfs attribute at `path`, or raise `MeterError`."""
    try:
        return int(path.read_bytes())
    except OSError as error:
        raise MeterError(f"{path}: {error.strerror}") from None
    except ValueError:
        raise MeterError(f"{path} does not contain an integer") from None
