"""The interface of a frame source."""

import abc
import threading
from collections.abc import Generator
from dataclasses import dataclass

from ...options import Options
from ...text.sanitization import redact_url
from ..frames import VideoFrame
from .decoder import DecodeControl, DecodeStats


@dataclass(frozen=True)
class StreamInterrupted:
    """Marks an outage of a live source. The next frame does not continue the previous one."""


class FrameSource(abc.ABC):
    """Decodes `location` until it ends or `stop` is set.

    Attributes:
        name: `location` without credentials, for messages.
        control: The decoder's settings, which the consumer may change between frames.
        stats: The decoder's counters.
        duration: The length in seconds, if the container declares it. Set with the first frame.
        is_streaming: Whether the consumer needs records before the source ends.
        is_live: Whether frames are lost if the consumer does not take them in time.
    """

    is_streaming = False
    is_live = False

    def __init__(self, location: str, options: Options, stop: threading.Event) -> None:
        self.location = location
        self.options = options
        self.stop = stop
        self.name = "standard input" if location == "-" else redact_url(location)
        self.control = DecodeControl()
        self.stats = DecodeStats()
        self.duration: float | None = None

    @abc.abstractmethod
    def read_frames(self) -> Generator[VideoFrame | StreamInterrupted, None, None]:
        """Yield frames in presentation order, at least `control.min_interval` seconds apart."""

    def close(self) -> None:  # noqa: B027
        """End a `read_frames` that is waiting out an outage. Any thread may call this."""
