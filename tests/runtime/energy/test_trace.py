import numpy as np
import pytest

from e2vts.runtime import E2vtsError
from e2vts.runtime.energy.trace import PowerTrace


def test_integral_interpolates_short_gaps_and_rejects_long_gaps():
    times = [t for t in np.arange(0, 20.01, 0.1) if not 5 < t < 5.95]
    ramp = PowerTrace("ramp", 0.1, times=times, watts=[1 + t for t in times])
    assert ramp.integrate_energy(2.05, 18) == pytest.approx((15.95 * (1 + 10.025), 19, 1))
    assert ramp.integrate_energy(10, 12).gap_seconds == 0
    for window in ((4, 7), (18, 25), (30, 31)):
        with pytest.raises(E2vtsError, match="no readings"):
            ramp.integrate_energy(*window)
    counter = PowerTrace("counter", 1, is_averaged=True, times=[1, 2, 3], watts=[2, 10, 4])
    assert counter.integrate_energy(0.5, 2.5).joules == pytest.approx(1 + 10 + 2)
