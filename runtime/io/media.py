"""Classifying inputs by name and, where that is not enough, by header."""

import os
from pathlib import Path

IMAGE_SUFFIXES = frozenset(
    {".bmp", ".jfif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
VIDEO_SUFFIXES = frozenset({
    ".264", ".265", ".3gp", ".avi", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg", ".mjpg",
    ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv", ".y4m",
})  # fmt: skip
_ANIMATION_SUFFIXES = frozenset({".avif", ".gif", ".heic", ".heif"})
FFMPEG_SUFFIXES = VIDEO_SUFFIXES | _ANIMATION_SUFFIXES
"""Files that can hold several frames."""
_HEADER_SIZE = 256  # Bytes; more than any list of brands.
_LIVE_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "rtp", "srt", "tcp", "udp")
LIVE_PREFIXES = ("camera:", "/dev/video", "/dev/v4l/", *(f"{scheme}://" for scheme in _LIVE_SCHEMES))


def is_image(path: Path) -> bool:
    """Return whether `path` has the suffix of a still image."""
    return path.suffix.lower() in IMAGE_SUFFIXES


def is_video(path: Path) -> bool:
    """Return whether `path` has the suffix of a video file."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_live(location: str) -> bool:
    """Return whether `location` names a camera or a network stream."""
    return location.startswith(LIVE_PREFIXES)


def is_still(location: str) -> bool:
    """Return whether `location` names a local image file, or a GIF, AVIF or HEIC file with one frame."""
    if "://" in location or is_live(location):
        return False
    path = Path(location)
    return is_image(path) or (path.suffix.lower() in _ANIMATION_SUFFIXES and _has_single_frame(path))


def _has_single_frame(path: Path) -> bool:
    """Return False for an unreadable file too, which the video decoder then reports."""
    if not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as file:
            header = file.read(_HEADER_SIZE)
        if header[4:8] == b"ftyp":
            brands = header[8 : int.from_bytes(header[:4], "big")]
            return b"mif1" in brands and b"msf1" not in brands  # HEIF's brands for images and sequences.
        from PIL import GifImagePlugin

        with GifImagePlugin.GifImageFile(path) as image:
            return not image.is_animated
    except Exception:  # Pillow raises many unrelated types for a corrupt file.
        return False
