"""Reading a pipe without blocking for ever, as FFmpeg's own reader would."""

import math
import os
import select
import threading
import time

_STOP_POLL_MILLISECONDS = 200


class PipeReader:
    """A file object for PyAV that reports end of file once `stop` is set, or after `timeout` seconds idle.

    FFmpeg takes the suffix of `name` as a hint to the format.
    """

    def __init__(
        self, descriptor: int, stop: threading.Event, timeout: float = math.inf, name: str = "pipe"
    ) -> None:
        self.name = name
        self._descriptor = descriptor
        self._stop = stop
        self._timeout = timeout
        self._poller = select.poll()
        self._poller.register(descriptor, select.POLLIN)

    def read(self, count: int) -> bytes:
        """Return up to `count` bytes, as soon as there are any."""
        deadline = time.monotonic() + self._timeout
        while not self._stop.is_set() and time.monotonic() < deadline:
            if self._poller.poll(_STOP_POLL_MILLISECONDS):
                return os.read(self._descriptor, count)
        return b""
