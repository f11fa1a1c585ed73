"""Writing records to standard output."""

import contextlib
import io
import os
import stat
import sys
from typing import IO, Any

from ..io.records import Record
from .base import OutputSettings, RecordOutput
from .formats import FORMATS


def sync_stream(stream: IO[Any]) -> None:
    """Commit what `stream` has flushed to storage, if it is a regular file."""
    with contextlib.suppress(io.UnsupportedOperation):
        if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
            os.fsync(stream.fileno())


class StandardOutput(RecordOutput):
    """Prints a table to a terminal and JSON Lines otherwise, unless `settings` names a format."""

    def __init__(self, settings: OutputSettings) -> None:
        format_name = settings.format_name or ("table" if sys.stdout.isatty() else "jsonl")
        self._format = FORMATS[format_name](settings.extra_columns)
        if self._format.header:
            print(self._format.header, flush=True)

    def write(self, record: Record) -> None:
        print(self._format.format_line(record), flush=True)

    def sync(self) -> None:
        sync_stream(sys.stdout)
