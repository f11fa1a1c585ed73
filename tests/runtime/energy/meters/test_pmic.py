import os

import pytest
from support.meters import POWER_MODEL

from e2vts.runtime.energy.meters import open_meter
from e2vts.runtime.energy.meters.base import MeterError
from e2vts.runtime.energy.meters.pmic import read_throttling_flags


def test_rails_are_summed_and_a_missing_rail_is_an_error(tmp_path, monkeypatch):
    rails = [
        "VDD_CORE_A current(7)=2.00000000A",
        " 3V3_SYS_A current(1)=0.50000000A",
        "3V3_SYS_V volt(9)=3.00000000V",
        "VDD_CORE_V volt(15)=0.90000000V",
        "EXT5V_V volt(24)=5.06788000V",
    ]
    (tmp_path / "pmic_read_adc").write_text("\n".join(rails))
    (tmp_path / "get_throttled").write_text("throttled=0x50005\n")
    (tmp_path / "vcgencmd").write_text(f'#!/bin/sh\ncat "{tmp_path}/$1"\n')
    (tmp_path / "vcgencmd").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    meter = open_meter("pmic", POWER_MODEL)
    assert (meter.read_watts(), read_throttling_flags()) == (pytest.approx(1.1451 * 3.3 + 0.5879), 0x50005)
    (tmp_path / "pmic_read_adc").write_text("\n".join(rails[1:]))
    with pytest.raises(MeterError, match="missing a rail"):
        meter.read_watts()
