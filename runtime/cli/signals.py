"""Graceful shutdown on SIGINT and SIGTERM."""

import contextlib
import signal
import threading
from collections.abc import Iterator

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def stop_on_signal() -> Iterator[threading.Event]:
    """Yield an event that the first SIGINT or SIGTERM sets. A second signal terminates the process."""
    stop = threading.Event()

    def handle_signal(*_: object) -> None:
        stop.set()
        for signal_number in _STOP_SIGNALS:
            signal.signal(signal_number, signal.SIG_DFL)

    previous_handlers = [signal.signal(signal_number, handle_signal) for signal_number in _STOP_SIGNALS]
    try:
        yield stop
    finally:
        for signal_number, handler in zip(_STOP_SIGNALS, previous_handlers, strict=True):
            signal.signal(signal_number, handler)
