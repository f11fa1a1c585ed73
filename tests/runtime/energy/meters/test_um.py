import pytest
from support.meters import POWER_MODEL, make_um25c_frame, serve_serial_meter

from e2vts.runtime.energy.meters import open_meter, um
from e2vts.runtime.energy.meters.base import MeterConfigurationError, MeterError

# 0.711 W from a real UM34C, captured by the sebastianha/um34c project.
REAL_FRAME = bytes.fromhex(
    "0d4c01f5008e000002c7001b00510001"
    + "00" * 8
    + "0000000700000027"
    + "00" * 64
    + "00020001000700000007000000250013000000460000000100040000016000008068"
)


def flip_bit(frame, offset):
    return frame[:offset] + bytes([frame[offset] ^ 0x10]) + frame[offset + 1 :]


def test_valid_frames_are_decoded_and_corrupt_frames_rejected():
    frames = [
        REAL_FRAME,
        b"\x01\x02\x03" + REAL_FRAME,
        make_um25c_frame(3.5),
        *(flip_bit(REAL_FRAME, offset) for offset in (3, 5, 8, 129)),
        REAL_FRAME[:90],
    ]
    with serve_serial_meter(iter(frames).__next__) as meter_spec:
        meter = open_meter(meter_spec, POWER_MODEL)
        assert (meter.name, meter.read_watts(), meter.read_watts()) == ("UM34C", 0.711, 3.5)
        for cause in ["corrupt"] * 4 + ["did not respond"]:
            with pytest.raises(MeterError, match=cause):
                meter.read_watts()


def test_slow_connection_is_awaited(monkeypatch):
    monkeypatch.setattr(um, "_RESPONSE_TIMEOUT_SECONDS", 0.05)
    frames = iter([b""] * 5)
    with serve_serial_meter(lambda: next(frames, REAL_FRAME)) as meter_spec:
        assert open_meter(meter_spec, POWER_MODEL).name == "UM34C"


def test_silent_port_is_a_configuration_error(monkeypatch):
    monkeypatch.setattr(um, "_RESPONSE_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(um, "_CONNECT_TIMEOUT_SECONDS", 0)
    with (
        serve_serial_meter(bytes) as meter_spec,
        pytest.raises(MeterConfigurationError, match="did not respond"),
    ):
        um.UmMeter(meter_spec.removeprefix("um:"))
