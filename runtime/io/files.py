"""File access with clear errors and atomic writes."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ..errors import E2vtsError


def read_text(path: Path) -> str:
    """Read a UTF-8 file, with or without a byte order mark. Raises `E2vtsError` for other encodings."""
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise E2vtsError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content`, so that a crash leaves either the old file or the new one."""
    with open_atomically(path) as file:
        file.write(content)


@contextlib.contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once the block has ended without an exception."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with temporary_path.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def compute_sha256(path: Path) -> str:
    """Return the SHA-256 digest of a file in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def list_visible_files(directory: Path) -> list[Path]:
    """Return the sorted files below `directory`, without hidden ones such as macOS's `._` files."""
    return sorted(
        path
        for path in directory.rglob("*")
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(directory).parts)
    )


def has_unterminated_line(path: Path) -> bool:
    """Return whether `path` is a non-empty file without a final newline, as a power failure can leave."""
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() != b"\n"
