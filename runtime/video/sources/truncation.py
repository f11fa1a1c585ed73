"""Detection of truncated files that FFmpeg reads to their end without an error."""

from pathlib import Path
from typing import BinaryIO

_TRANSPORT_PACKET_SIZES = (188, 192, 204)  # Bytes: plain, M2TS, and with Reed-Solomon parity.
_UNKNOWN_SIZE = -1


def is_truncated(path: Path, container_format: str) -> bool:
    """Return whether an MPEG-TS, Matroska or AVI file is shorter than its structure requires."""
    size = path.stat().st_size
    if container_format == "mpegts":
        return all(size % packet_size for packet_size in _TRANSPORT_PACKET_SIZES)
    with path.open("rb") as file:
        if "matroska" in container_format:
            return _is_matroska_truncated(file, size)
        if container_format == "avi":
            declared_size = int.from_bytes(file.read(8)[4:], "little")
            return not 0 < declared_size <= size - 8
    return False


def _is_matroska_truncated(file: BinaryIO, size: int) -> bool:
    """Return whether the last element overruns the file. A writer fills in sizes only when it finishes."""
    while file.tell() < size:
        _read_variable_integer(file)
        length = _read_variable_integer(file)
        if length != _UNKNOWN_SIZE:  # An element of unknown size is followed by its children.
            file.seek(length, 1)
    return file.tell() > size


def _read_variable_integer(file: BinaryIO) -> int:
    """Read an EBML variable-size integer."""
    first_byte = (file.read(1) or b"\x80")[0] or 1
    extra_byte_count = 8 - first_byte.bit_length()
    max_value = (1 << 7 * (extra_byte_count + 1)) - 1
    value = int.from_bytes(bytes([first_byte]) + file.read(extra_byte_count), "big") & max_value
    return _UNKNOWN_SIZE if value == max_value else value
