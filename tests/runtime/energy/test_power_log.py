import datetime
import time

import pytest

from e2vts.runtime import E2vtsError
from e2vts.runtime.energy.power_log import read_power_log

START = datetime.datetime(2026, 3, 8, 15, 8, 26).timestamp()
LOGS = {
    "unix": "time,power\n" + "".join(f"{START + t},{2 + t}\n" for t in range(5)),
    "milliseconds and milliwatts": "Timestamp (ms)\tPower (mW)\n"
    + "".join(f"{(START + t) * 1000:.0f}\t{2000 + 1000 * t}\n" for t in range(5)),
    "a European spreadsheet": "\ufeffMy flight;;\r\n\r\nDate;Time;Power [W]\r\n"
    + "".join(f"2026-03-08;15:08:{26 + t};{2 + t},0\r\n" for t in range(5))
    + ";;\r\n",
    "volts and amperes": '"time","voltage_V","current_mA"\n'
    + "".join(f"2026-03-08T15:08:{26 + t},5,{400 + 200 * t}\n" for t in range(5)),
    "units in the cells": "time,power\n" + "".join(f"{START + t},{2000 + 1000 * t} mW\n" for t in range(5)),
    "thousands commas": "time,power (mW)\n" + "".join(f'{START + t},"{2 + t},000.0"\n' for t in range(5)),
    "thousands points": "time;power (mW)\n" + "".join(f"{START + t};{2 + t}.000,0\n" for t in range(5)),
    "thousands spaces": "time;power\n" + "".join(f"{START + t};{2 + t}\u202f000 mW\n" for t in range(5)),
    "millions": "time,power (uW)\n" + "".join(f'{START + t},"{2 + t},000,000"\n' for t in range(5)),
    "whole thousands": f"time,power (mW)\n{START - 1},950.5\n"
    + "".join(f'{START + t},"{2 + t},000"\n' for t in range(5)),
    "three decimals": f"time,voltage (V),current (mA)\n{START - 1},5.000,1.200\n"
    + "".join(f"{START + t},5.000,{400 + 200 * t}.000\n" for t in range(5)),
    "Yokogawa": "**INFO_BEGIN**\nStart Time,2026,3,8,15,8,26\n**DATA_BEGIN**\n"
    "Time,Test Voltage(V),Real Power Factor,THD,Power(W),Accumulated Energy(Wh)\n"
    + "".join(f"{t}.000,120.0,0.5,---,{2 + t},0.1\n" for t in range(5))
    + "**DATA_END**\n",
}


@pytest.fixture
def read_log(tmp_path):
    def write_and_read(content, *selections):
        (tmp_path / "log.csv").write_bytes(content.encode())
        return read_power_log(tmp_path / "log.csv", selections)

    return write_and_read


def make_log(header, cells):
    """Return a log of three rows, a second apart, that all have `cells`."""
    return f"time,{header}\n" + "".join(f"{START + second},{cells}\n" for second in range(3))


@pytest.mark.parametrize("name", LOGS)
def test_log_variants_give_the_same_energy(read_log, name):
    assert read_log(LOGS[name]).trace.integrate_energy(START, START + 4).joules == pytest.approx(16)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("powerMw", "3100"),
        ("power (\u03bcW)", "3100000"),
        ("power [\u00b5W]", "3100000"),
        ("Voltage,CurrentmA", "5,620"),
        ("Voltage (V),Current (M A)", "5,620"),
        ("U,I", "5,0.62"),
        ("Shunt Voltage (mV),Bus Voltage (V),Current (mA)", "62,5,620"),
        ("Power (Wh),Voltage (V),Current (A)", "0.001,5,0.62"),
        ("Watt-hours,Watts", "0.5,3.1"),
        ("Set Voltage (V),Set Current (A),Voltage (V),Current (A)", "5,3,5,0.62"),
        ("Max Power (W),Power (W)", "7,3.1"),
        ("Power state,Board power (W)", "1,3.1"),
        ("voltage,current\ns,V,mA", "5,620"),
        ("power (W),note", "3.1"),
    ],
)
def test_header_with_one_interpretation_is_read(read_log, header, cells):
    assert read_log(make_log(header, cells)).trace.watts == pytest.approx([3.1] * 3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (make_log("CPU power (W),Board power (W)", "1,3"), r"'CPU power .W.' .column 2. or 'Board power"),
        (make_log("Power (dBm),Power (10 mW)", "35,31"), "no header .* among 'time', 'Power .dBm.'"),
        (make_log("power", "3100"), r"in W .assumed., line 2 gives 3100 W"),
        (make_log("power", "600"), "600 W, which is implausible"),
        (make_log("power (W)", "9.9E37"), "implausible"),
        (make_log("power (mW)", "3.1"), "the median is 0.0031 W"),
        (make_log("power (W)", "3,9"), "line 2 has more cells"),
        (make_log("power", "3 Wh"), "line 2: '3 Wh' in 'power' is not a power"),
        (make_log("timestamp,power", f"{START + 60},3"), "the times in .* differ"),
        ("time,power\n0,2\n1,2\n", "unknown start"),
        ("time,power\n01/02/2026 10:00,2\n01/02/2026 10:01,2\n", "line 2: write the time"),
        ("Start Time,03/08/2026 15:08:26\ntime,power\n0,2\n1,2\n", "write 'Start Time"),
        (f'time,power (mW)\n{START},950\n{START + 1},"1,200"\n', "'1,200' may be thousands"),
        ("a,b\n1,2\n", "no header"),
        ("time,power\n", "fewer than two"),
    ],
)
def test_ambiguous_or_impossible_log_is_rejected(read_log, content, cause):
    with pytest.raises(E2vtsError, match=cause):
        read_log(content)


@pytest.mark.parametrize(
    ("header", "cells", "selections"),
    [
        ("CPU power (W),Board power (W)", "1,3.1", ["power=board power (W)"]),
        ("power", "3100", ["power=power:mW"]),
        ("CH1,CH2,Power (W)", "5000,0.62,9", ["voltage=CH1:mV", "current=3"]),
    ],
)
def test_selection_resolves_an_ambiguous_header(read_log, header, cells, selections):
    assert read_log(make_log(header, cells), *selections).trace.watts == pytest.approx([3.1] * 3)


def test_description_names_the_columns_and_units(read_log):
    assert read_log(make_log("Voltage,Current (mA)", "5,620")).description == (
        "log.csv: time from 'time', voltage from 'Voltage' in V (assumed), "
        "current from 'Current (mA)' in mA; 3 readings with a mean of 3.1 W"
    )


def test_readings_with_equal_timestamps_are_averaged(read_log):
    rows = "".join(f"2026-03-14 10:00:0{second},{watts}\n" for second in range(3) for watts in (7, 7, 7, 3))
    assert read_log(f"time,power (W)\n{rows}").trace.watts == [6, 6, 6]


def test_relative_times_use_their_unit(read_log):
    trace = read_log("Start Time,2026,3,8,15,8,26\ntime (ms),power (W)\n0,3\n100,3\n200,3\n").trace
    assert [time - START for time in trace.times] == pytest.approx([0, 0.1, 0.2], abs=1e-4)


def test_finest_clock_is_used(read_log):
    header = "Time,Voltage (V),Power (W),Data+ (V),Accumulated power (mWh),Run time (seconds),Unix time"
    rows = "".join(f"2026-03-08 15:08:26,5,3,0.6,40,0,{START + index / 4}\n" for index in range(4))
    assert read_log(f"{header}\n{rows}").trace.times == [START + index / 4 for index in range(4)]


def test_column_named_utc_is_not_local_time(read_log, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        trace = read_log("Time (UTC),power\n2026-01-01 00:00:00,3\n2026-01-01 00:00:01,3\n").trace
    time.tzset()
    assert trace.times[0] == datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC).timestamp()
