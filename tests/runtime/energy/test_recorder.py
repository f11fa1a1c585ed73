import time

import pytest
from support.meters import POWER_MODEL, make_um25c_frame, record_interval, serve_serial_meter

from e2vts.runtime import E2vtsError
from e2vts.runtime.energy.recorder import PowerRecording, get_unix_time, record_power
from e2vts.runtime.energy.trace import PowerTrace


def test_recorded_ramp_integrates_to_its_known_energy():
    origin = get_unix_time()
    with serve_serial_meter(lambda: make_um25c_frame(2 + get_unix_time() - origin)) as meter_spec:
        trace, start, end = record_interval(meter_spec, 2)
    assert trace.integrate_energy(start, end).joules == pytest.approx(
        (end - start) * (2 + (start + end) / 2 - origin), rel=0.03
    )


def test_meter_that_stops_responding_is_an_error():
    deadline = time.monotonic() + 1
    with serve_serial_meter(
        lambda: make_um25c_frame(3) if time.monotonic() < deadline else b""
    ) as meter_spec:
        trace, start, end = record_interval(meter_spec, 3)
    with pytest.raises(E2vtsError, match=r"no readings for .* did not respond"):
        trace.integrate_energy(start, end)


@pytest.mark.parametrize("is_averaged", [False, True])
def test_bounded_recording_has_the_total_of_an_unbounded_one(is_averaged):
    bounded = PowerRecording(PowerTrace("meter", 0.1, is_averaged=is_averaged), max_readings=16)
    whole = PowerTrace("meter", 0.1, is_averaged=is_averaged)
    for index in range(1, 1000):
        if not 300 < index < 320:
            whole.times.append(bounded.start + index / 10)
            whole.watts.append(9 if index == 40 else 2 + index % 3)
            bounded.add_reading(whole.times[-1], whole.watts[-1])
            assert len(bounded.trace.times) <= 16
    end = bounded.start + 100
    assert bounded.integrate_total(end) == pytest.approx(whole.integrate_energy(bounded.start, end))
    assert bounded.integrate_total(end)[1:] == pytest.approx((9, 2))


def test_growing_log_is_checked_before_the_run_and_takes_column_selections(tmp_path):
    path = tmp_path / "log.csv"
    now = get_unix_time()
    rows = "".join(f"{now + offset},1000,3100\n" for offset in range(-1, 100))
    path.write_text(f"time,Power 1 (mW),Power 2 (mW)\n{rows}{now + 100},1000,31")
    with pytest.raises(E2vtsError, match="could be"), record_power(f"log:{path}", POWER_MODEL):
        pytest.fail("the run started")
    assert set(record_interval(f"log:{path}?power=3", 0)[0].watts) == {3.1}
