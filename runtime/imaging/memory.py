"""How large an image fits in the device's memory."""

import os

MAX_PIXELS = 160_000_000
"""Pixels in one image, however much memory there is: more than a 150-megapixel camera produces."""

_SYSTEM_MB = (
    90  # What the GPU's firmware and the operating system take of a board's nominal memory; estimated.
)
_PROCESS_MB = 150  # The libraries, models and the detector's activations; measured on x86.


def compute_pixel_limit(bytes_per_pixel: float, memory_mb: int | None) -> int:
    """Return the pixel count that can be decoded at `bytes_per_pixel`, at most `MAX_PIXELS`.

    `memory_mb` is the board's nominal memory in MiB. This computer's own memory is a limit too.
    """
    available_mb = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20
    if memory_mb is not None:
        available_mb = min(available_mb, memory_mb - _SYSTEM_MB)
    # Below the process's own size no limit helps, so a floor keeps small images readable.
    budget = max(available_mb - _PROCESS_MB, 32) << 20
    return min(MAX_PIXELS, int(budget / bytes_per_pixel))


def describe_pixel_limit(width: int, height: int, pixel_limit: int, max_pixels: int = MAX_PIXELS) -> str:
    """Return the error message for an image above `pixel_limit`, which memory reduced from `max_pixels`."""
    message = f"{width}x{height} is larger than the limit of {pixel_limit // 10**6} megapixels"
    if pixel_limit < max_pixels:
        message += " that fit in memory; reduce it, or set --memory-mb if the board has more"
    return message
