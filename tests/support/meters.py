"""Simulated power meters."""

import contextlib
import os
import pty
import struct
import threading
import time

from e2vts.runtime.energy.recorder import get_unix_time, record_power

POWER_MODEL = {"idle_watts": 2.0, "core_watts": 1.0}


def make_um25c_frame(watts):
    header = struct.pack(">HHHI", 0x09C9, 5000, round(watts / 5 * 1e4), round(watts * 1000))
    return header.ljust(128, b"\0") + b"\xff\xf1"


@contextlib.contextmanager
def serve_serial_meter(get_frame):
    """Yield the `--meter` value of a pseudo-terminal that responds with `get_frame()`, in two chunks."""
    controller, port = pty.openpty()

    def serve_requests():
        with contextlib.suppress(OSError):
            while os.read(controller, 1) == b"\xf0":
                frame = get_frame()
                os.write(controller, frame[:50])
                os.write(controller, frame[50:])

    threading.Thread(target=serve_requests, daemon=True).start()
    try:
        yield f"um:{os.ttyname(port)}"
    finally:
        os.close(port)


def record_interval(meter_spec, seconds):
    """Record for `seconds`, and return the trace with the interval's start and end."""
    with record_power(meter_spec, POWER_MODEL) as recording:
        start = get_unix_time()
        time.sleep(seconds)
        end = get_unix_time()
    return recording.trace, start, end
