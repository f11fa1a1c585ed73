"""INA219, INA226 and INA260 current sensors, through the kernel's hwmon driver."""

from pathlib import Path

from .base import SYSFS, Meter, MeterConfigurationError, MeterError, MeterRangeError, read_integer

_CHIP_NAMES = ("ina219", "ina226", "ina260")
_DRIVER_DEFAULT_SHUNT_MICROOHMS = 10_000  # INA2XX_RSHUNT_DEFAULT in the kernel's ina2xx driver.
# The shunt inputs end at 320 mV and 81.92 mV, and the driver reports whole millivolts.
_SHUNT_LIMITS_MILLIVOLTS = {"INA219": 319, "INA226": 81}


class InaMeter(Meter):
    """`shunt_milliohms` is the board's shunt; it may be empty if the kernel driver is configured with it."""

    period = 0.1

    def __init__(self, shunt_milliohms: str = "", sysfs: Path = SYSFS) -> None:
        names = {file.parent: file.read_text().strip() for file in sorted(sysfs.glob("class/hwmon/*/name"))}
        directories = [directory for directory, name in names.items() if name in _CHIP_NAMES]
        if not directories:
            raise MeterError(
                "found no INA219, INA226 or INA260 in hwmon; bind the chip first, "
                "as in `echo ina219 0x40 | sudo tee /sys/bus/i2c/devices/i2c-1/new_device`"
            )
        if len(directories) > 1:
            raise MeterError(f"found {len(directories)} INA219, INA226 or INA260 chips; expected 1")
        self._directory = directories[0]
        self.name = names[self._directory].upper()
        self._correction_factor = 1.0
        if self.name == "INA260":  # Its shunt is built in.
            return
        driver_microohms = read_integer(self._directory / "shunt_resistor")
        if shunt_milliohms:
            try:
                self._correction_factor = driver_microohms / (1000 * float(shunt_milliohms))
            except (ValueError, ZeroDivisionError):
                self._correction_factor = 0.0
            if not self._correction_factor > 0:
                raise MeterError(f"{shunt_milliohms!r} is not a shunt resistance in milliohms")
        elif driver_microohms == _DRIVER_DEFAULT_SHUNT_MICROOHMS:
            raise MeterConfigurationError(
                f"the {self.name}'s driver assumes a 10 mΩ shunt, and most boards have 100 mΩ; "
                "give the shunt resistance, as in --meter ina:100"
            )

    def read_watts(self) -> float:
        microwatts = read_integer(self._directory / "power1_input")
        limit = _SHUNT_LIMITS_MILLIVOLTS.get(self.name)
        shunt_input = self._directory / "in0_input"
        if limit and shunt_input.exists() and abs(read_integer(shunt_input)) >= limit:
            raise MeterRangeError(
                f"the {self.name} is clipping: its shunt voltage reached the limit of {limit} mV, "
                "so the energy would be too low; use a shunt of at most 20 mΩ"
            )
        return microwatts / 1e6 * self._correction_factor
