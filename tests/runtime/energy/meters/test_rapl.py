from types import SimpleNamespace

import pytest
from support.meters import POWER_MODEL

from e2vts.runtime.energy.meters import open_meter, rapl
from e2vts.runtime.energy.meters.base import MeterError

ZONES = {
    "intel-rapl:0": "package-0",
    "intel-rapl:0:0": "core",
    "intel-rapl:1": "psys",
    "intel-rapl-mmio:0": "package-0",
}


def test_each_joule_is_counted_once_when_the_counter_wraps(write_sysfs, monkeypatch):
    def set_counters(microjoules):
        for zone, name in ZONES.items():
            write_sysfs(f"powercap/{zone}", name=name, max_energy_range_uj=10**9, energy_uj=microjoules)

    monkeypatch.setattr(rapl, "time", SimpleNamespace(monotonic=iter([10.0, 10.5, 11.0]).__next__))
    set_counters(10**9 - 2_000_000)
    meter = open_meter("auto", POWER_MODEL)
    set_counters(3_000_000)
    assert meter.read_watts() == pytest.approx(10)
    with pytest.raises(MeterError, match="stopped"):
        meter.read_watts()
