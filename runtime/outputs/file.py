"""Appending records to a file that can be moved, truncated or rotated while it is open."""

import logging
import os
import stat
from pathlib import Path

from ..errors import E2vtsError
from ..io.files import has_unterminated_line
from ..io.records import Record
from .base import OutputSettings, RecordOutput
from .formats import FORMATS, find_file_columns
from .stdout import sync_stream

logger = logging.getLogger("e2vts")

_MAX_HEADER_BYTES = 256  # Longer than any format's header.


class FileOutput(RecordOutput):
    """Appends to `path`: CSV if its suffix is `.csv`, otherwise JSON Lines, unless `settings` has a format.

    Each record goes to the file that has the name `path` at that moment.

    Raises:
        E2vtsError: `path` exists and holds content in another format.
    """

    def __init__(self, path: Path, settings: OutputSettings) -> None:
        self._path = path
        self._format_name = settings.format_name or ("csv" if path.suffix.lower() == ".csv" else "jsonl")
        self._extra_columns = settings.extra_columns
        self._open_file()
        self._rotator = None
        if path.is_file() and (settings.max_file_bytes or settings.max_total_bytes):
            from .rotation import FileRotator  # Its imports would lengthen every launch.

            self._rotator = FileRotator(path, settings.max_file_bytes, settings.max_total_bytes)

    def _open_file(self) -> None:
        first_line = _read_first_line(self._path)
        columns = find_file_columns(self._format_name, first_line) if first_line else [*self._extra_columns]
        if columns is None:
            raise E2vtsError(
                f"{self._path} holds something other than {self._format_name} records; "
                "choose another --output"
            )
        missing_columns = [name for name in self._extra_columns if name not in columns]
        if missing_columns and self._format_name == "csv":
            logger.warning(
                "%s has no column for %s; move the file away to start one that has",
                self._path,
                " or ".join(missing_columns),
            )
        self._format = FORMATS[self._format_name](columns)
        needs_newline = has_unterminated_line(self._path)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._path.open("a", encoding="utf-8", errors="backslashreplace")
        if needs_newline:
            self._write_line("")
        if self._format.header and not first_line:
            self._write_line(self._format.header)
        self._last_stat = os.fstat(self._file.fileno())

    def _write_line(self, line: str) -> None:
        self._file.write(f"{line}\n")
        self._file.flush()

    def _is_replaced(self) -> bool:
        """Return whether the open file was moved, deleted or truncated since the last write."""
        if not stat.S_ISREG(self._last_stat.st_mode):
            return False
        try:
            path_stat = self._path.stat()
        except FileNotFoundError:
            return True
        return not os.path.samestat(path_stat, self._last_stat) or path_stat.st_size < self._last_stat.st_size

    def write(self, record: Record) -> None:
        if self._is_replaced():
            self._close_file()
            self._open_file()
        if self._rotator and self._last_stat.st_size >= self._rotator.max_file_bytes:
            self._close_file()
            self._rotator.rotate()
            self._open_file()
        self._write_line(self._format.format_line(record))
        self._last_stat = os.fstat(self._file.fileno())

    def sync(self) -> None:
        sync_stream(self._file)

    def _close_file(self) -> None:
        if not self._file.closed:
            with self._file:
                self.sync()

    def close(self) -> None:
        try:
            self._close_file()
        finally:
            if self._rotator:
                self._rotator.close()


def _read_first_line(path: Path) -> str:
    """Return the start of the first line of `path`, or "" if it is empty or not a regular file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        line = file.readline(_MAX_HEADER_BYTES).decode("utf-8-sig", "replace")
    return line.rstrip("\r\n") or line
