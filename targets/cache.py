"""The cache directory for downloads and build results. It can be deleted at any time."""

import fcntl
import json
import logging
import os
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

from e2vts.runtime.io.files import write_atomically

logger = logging.getLogger("e2vts")


def get_cache_directory(category: str) -> Path:
    """Return the subdirectory `category` of `$E2VTS_CACHE` or `~/.cache/e2vts`, creating it if needed."""
    root = (
        os.environ.get("E2VTS_CACHE")
        or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "e2vts"
    )
    directory = Path(root).absolute() / category
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def ensure_cache_entry(category: str, key: str, populate: Callable[[Path], None]) -> Path:
    """Return the cache directory for `key`, after verifying the checksum of every file in it.

    If the entry is missing or damaged, `populate` fills a new directory, which then replaces it.
    Concurrent callers wait for one another, so `populate` runs once.
    """
    entry = get_cache_directory(category) / key
    checksums_path = entry.with_name(f"{key}.checksums")
    if _is_intact(entry, checksums_path):
        return entry
    with entry.with_name(f".{key}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _is_intact(entry, checksums_path):
            return entry
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=entry.parent) as temporary_directory:
            if entry.exists():
                logger.warning("the cache entry %s is damaged; recreating it", entry)
                entry.rename(Path(temporary_directory) / "damaged")
            content = Path(temporary_directory) / "content"
            content.mkdir()
            try:
                populate(content)
            except OSError as error:
                error.filename = error.filename or str(entry)  # A failed write names no file.
                raise
            files = (path for path in content.rglob("*") if path.is_file(follow_symlinks=False))
            checksums = {str(path.relative_to(content)): zlib.crc32(path.read_bytes()) for path in files}
            write_atomically(checksums_path, json.dumps(checksums).encode())
            content.rename(entry)
    return entry


def _is_intact(entry: Path, checksums_path: Path) -> bool:
    try:
        checksums = json.loads(checksums_path.read_bytes())
        return entry.is_dir() and all(
            zlib.crc32((entry / name).read_bytes()) == checksum for name, checksum in checksums.items()
        )
    except OSError, ValueError, AttributeError:
        return False
