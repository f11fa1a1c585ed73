"""Selection of the frame source for a location."""

import threading

from ...io.media import is_live
from ...options import Options
from .base import FrameSource
from .file import FileSource


def open_source(location: str, options: Options, stop: threading.Event) -> FrameSource:
    """Return a `LiveSource` for a camera or a live protocol, and a `FileSource` otherwise."""
    if not is_live(location):
        return FileSource(location, options, stop)
    from .live import LiveSource

    return LiveSource(location, options, stop)
