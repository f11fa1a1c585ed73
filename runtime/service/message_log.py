"""A bounded log of messages that survives a power failure."""

import contextlib
import logging
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

MAX_LOG_BYTES = 1_000_000  # About 10,000 messages.
_STDERR_DESCRIPTOR = 2


class MessageLogHandler(logging.Handler):
    """Redirects standard error to `path`, so that tracebacks and libraries' messages go there too.

    Each log record is written as a UTC timestamp and `format_message(record)`, and synced. At
    `MAX_LOG_BYTES` the file replaces `path.1`.
    """

    def __init__(self, path: Path, format_message: Callable[[logging.LogRecord], str]) -> None:
        super().__init__()
        self._path = path
        self._format_message = format_message
        self._redirect_stderr()

    def _redirect_stderr(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if self._path.is_file() and self._path.stat().st_size >= MAX_LOG_BYTES:
            self._path.replace(self._path.with_name(f"{self._path.name}.1"))
        with self._path.open("ab") as file:
            sys.stderr.flush()
            os.dup2(file.fileno(), _STDERR_DESCRIPTOR)

    def emit(self, record: logging.LogRecord) -> None:
        timestamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        with contextlib.suppress(OSError):  # A full disk must not turn a warning into a failure.
            self._redirect_stderr()
            os.write(_STDERR_DESCRIPTOR, f"{timestamp} {self._format_message(record)}\n".encode())
            os.fsync(_STDERR_DESCRIPTOR)
