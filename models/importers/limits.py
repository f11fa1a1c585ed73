"""The size limit of model files."""

from pathlib import Path

from e2vts.runtime.errors import E2vtsError

MAX_BYTES = 2 << 30
"""2 GiB, which is also protobuf's limit for an ONNX file."""


def check_size(path: Path, size: int) -> None:
    """Raise `E2vtsError` if `size`, the bytes that `path` expands to, exceeds `MAX_BYTES`."""
    try:
        check_byte_count(size)
    except E2vtsError as error:
        raise E2vtsError(f"{path}: {error}") from None


def check_byte_count(size: int) -> None:
    """Like `check_size`, for a caller that adds the path to the message itself."""
    if size > MAX_BYTES:
        raise E2vtsError(f"expands to {size / 2**30:.1f} GiB, beyond the limit of {MAX_BYTES >> 30} GiB")
