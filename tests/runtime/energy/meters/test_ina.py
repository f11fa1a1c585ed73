import pytest
from support.meters import POWER_MODEL, record_interval

from e2vts.runtime import E2vtsError
from e2vts.runtime.energy.meters import open_meter


@pytest.mark.parametrize(
    ("chip", "shunt", "meter_spec", "watts"),
    [
        ("ina260", 2000, "auto", 30),
        ("ina226", 2000, "ina", 30),
        ("ina219", 10_000, "ina:100", 3),
        ("ina219", 100_000, "auto", 30),
    ],
)
def test_power_is_corrected_for_the_shunt(write_sysfs, chip, shunt, meter_spec, watts):
    write_sysfs("hwmon/hwmon0", name="cpu_thermal")
    write_sysfs("hwmon/hwmon3", name=chip, shunt_resistor=shunt, power1_input=30_000_000)
    trace, start, end = record_interval(meter_spec, 0.3)
    assert (trace.meter, trace.integrate_energy(start, end).joules) == (
        chip.upper(),
        pytest.approx(watts * (end - start)),
    )


def test_driver_default_shunt_is_rejected(write_sysfs):
    write_sysfs("hwmon/hwmon1", name="ina219", shunt_resistor=10_000, power1_input=30_000_000)
    assert open_meter("auto", POWER_MODEL).is_estimate
    with pytest.raises(E2vtsError, match="ina:100"):
        open_meter("ina", POWER_MODEL)


@pytest.mark.parametrize(("chip", "limit_millivolts"), [("ina226", 81), ("ina219", 319)])
def test_clipping_invalidates_the_measurement(write_sysfs, chip, limit_millivolts):
    write_sysfs("hwmon/hwmon1", name=chip, shunt_resistor=100_000, power1_input=4_000_000)
    write_sysfs("hwmon/hwmon1", in0_input=limit_millivolts - 1)
    assert record_interval("ina", 0)[0].watts[0] == 4
    write_sysfs("hwmon/hwmon1", in0_input=limit_millivolts + 1)
    with pytest.raises(E2vtsError, match=f"{chip.upper()} is clipping"):
        record_interval("ina", 0)
