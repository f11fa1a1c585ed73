"""Rotating a record file into numbered gzip archives."""

import gzip
import logging
import os
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

logger = logging.getLogger("e2vts")

DEFAULT_MAX_FILE_BYTES = 8_000_000  # About 28,000 records of a live source.
_COMPRESSION_LEVEL = 6  # zlib's default; gzip's level 9 is several times slower.


class FileRotator:
    """Renames `words.jsonl` to `words.000001-20270131T120000Z.jsonl`, and compresses that on a thread.

    The sequence number orders the archives, since a device's clock can be wrong. The timestamp keeps
    names unique after earlier archives have been moved away. Nothing is deleted unless
    `max_total_bytes` is given; the oldest archives then make room for a full file within that size.
    """

    def __init__(self, path: Path, max_file_bytes: int | None, max_total_bytes: int | None) -> None:
        self._path = path.resolve()
        self.max_file_bytes = max_file_bytes or DEFAULT_MAX_FILE_BYTES
        self._max_archive_bytes = None
        if max_total_bytes:
            self.max_file_bytes = min(self.max_file_bytes, max_total_bytes // 2)
            self._max_archive_bytes = max_total_bytes - self.max_file_bytes
        stem = re.escape(self._path.stem)
        suffix = re.escape(self._path.suffix)
        self._name_pattern = re.compile(rf"{stem}\.(\d{{6,}})-\d{{8}}T\d{{6}}Z{suffix}(?P<gzip>\.gz)?")
        self._executor = ThreadPoolExecutor(max_workers=1)
        self._executor.submit(self._process_archives)  # Finishes what a power failure interrupted.

    def _list_archives(self) -> list[re.Match[str]]:
        """Return the archives' name matches, oldest first."""
        matches = map(self._name_pattern.fullmatch, os.listdir(self._path.parent))
        return sorted(filter(None, matches), key=lambda match: int(match[1]))

    def rotate(self) -> None:
        """Move the file to the next archive name. The caller must have closed it."""
        sequence_number = 1 + max((int(match[1]) for match in self._list_archives()), default=0)
        timestamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        self._path.rename(self._path.with_stem(f"{self._path.stem}.{sequence_number:06}-{timestamp}"))
        self._executor.submit(self._process_archives)

    def _process_archives(self) -> None:
        try:
            for match in self._list_archives():
                if not match["gzip"]:
                    _compress_file(self._path.with_name(match[0]))
            if self._max_archive_bytes is not None:
                self._delete_oldest_archives(self._max_archive_bytes)
        except OSError as error:  # The uncompressed archive stays, and the next rotation tries again.
            logger.warning("could not compress or prune the archives of %s: %s", self._path, error.strerror)

    def _delete_oldest_archives(self, max_bytes: int) -> None:
        total_bytes = 0
        for match in reversed(self._list_archives()):
            if match["gzip"]:
                path = self._path.with_name(match[0])
                total_bytes += path.stat().st_size
                if total_bytes > max_bytes:
                    path.unlink()

    def close(self) -> None:
        """Wait until all archives are compressed."""
        self._executor.shutdown()


def _compress_file(path: Path) -> None:
    """Replace `path` with `path.gz`, so that a power failure leaves at least one of them complete."""
    partial_path = path.with_name(f".{path.name}.gz.partial")
    try:
        with path.open("rb") as source, partial_path.open("wb") as destination:
            with gzip.GzipFile(path.name, "wb", _COMPRESSION_LEVEL, destination) as compressor:
                shutil.copyfileobj(source, compressor)
            destination.flush()
            os.fsync(destination.fileno())
        shutil.copymode(path, partial_path)
        partial_path.replace(path.with_name(f"{path.name}.gz"))
    finally:
        partial_path.unlink(missing_ok=True)
    path.unlink()
