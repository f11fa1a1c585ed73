"""The registry of power meter drivers, and automatic meter selection."""

import importlib
import logging
from collections.abc import Mapping
from typing import NamedTuple

from ...errors import E2vtsError
from .base import Meter, MeterConfigurationError, MeterError
from .estimate import CpuTimeEstimator


class MeterDriver(NamedTuple):
    """A `Meter` class, imported on first use because every launch imports this registry for `--help`."""

    module_name: str
    class_name: str
    argument_name: str | None = None
    """The name in `--help` of the optional text after the colon in `--meter`."""

    def create_meter(self, argument: str) -> Meter:
        module = importlib.import_module(f".{self.module_name}", __name__)
        return getattr(module, self.class_name)(argument)


METER_DRIVERS = {
    "um": MeterDriver("um", "UmMeter", "PORT or ADDRESS"),
    "ina": MeterDriver("ina", "InaMeter", "MILLIOHMS"),
    "pmic": MeterDriver("pmic", "PmicMeter"),
    "rapl": MeterDriver("rapl", "RaplMeter"),
}
"""In the order that `auto` probes them: meters that measure the whole board come first."""


def format_meter_choices() -> str:
    """List the values of `--meter`, for help text and error messages."""
    drivers = ", ".join(
        f"{name}[:{driver.argument_name}]" if driver.argument_name else name
        for name, driver in METER_DRIVERS.items()
    )
    return f"auto, {drivers}, log:FILE or estimate"


def open_meter(meter_spec: str, power_model: Mapping[str, float]) -> Meter:
    """Open the meter that `meter_spec` names: `auto`, `estimate` or `DRIVER[:ARGUMENT]`.

    `auto` falls back to the estimate, for which `power_model` holds `idle_watts` and `core_watts`.
    """
    driver_name, _, argument = meter_spec.partition(":")
    if driver_name in METER_DRIVERS:
        try:
            return METER_DRIVERS[driver_name].create_meter(argument)
        except MeterError as error:
            raise E2vtsError(f"--meter {driver_name}: {error}") from None
    if meter_spec not in ("auto", "estimate"):
        raise E2vtsError(f"unknown --meter {meter_spec!r}; expected {format_meter_choices()}")
    if meter_spec == "auto":
        for driver in METER_DRIVERS.values():
            try:
                return driver.create_meter("")
            except MeterConfigurationError as error:
                logging.getLogger("e2vts").warning("%s", error)
            except MeterError:
                continue
    return CpuTimeEstimator(**power_model)
