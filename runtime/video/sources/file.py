"""Frames from a file, a pipe or an HTTP URL."""

import contextlib
import os
import stat
import sys
import threading
from collections.abc import Generator
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from ...errors import DamagedVideoError, E2vtsError
from ...options import Options
from ..frames import VideoFrame
from .base import FrameSource
from .decoder import decode_frames, open_container, select_video_stream
from .network import describe_open_error, get_network_options
from .pipes import PipeReader
from .truncation import is_truncated

_MAX_MISSING_SECONDS = 0.5  # Tolerated difference between the declared and the decoded duration.
_PIPE_PROBE_MICROSECONDS = 1_000_000  # FFmpeg's default of 5 s would delay the first record.


class FileSource(FrameSource):
    """A source that waits for its consumer, and so never drops a frame. `-` is standard input."""

    def __init__(self, location: str, options: Options, stop: threading.Event) -> None:
        super().__init__(location, options, stop)
        self._format_name = ""
        self.is_streaming = location == "-" or (os.path.exists(location) and Path(location).is_fifo())
        if location != "-" and "://" not in location and not os.path.exists(location):
            raise E2vtsError(f"{location}: no such file")

    def read_frames(self) -> Generator[VideoFrame, None, None]:
        """Yield the frames.

        Raises:
            E2vtsError: If no frame can be decoded.
            DamagedVideoError: After the last frame, if the video is truncated or corrupt.
        """
        try:
            yield from self._decode_input()
        except E2vtsError:
            if not self.stop.is_set():  # Stopping ends a pipe at an arbitrary byte.
                raise

    def _decode_input(self) -> Generator[VideoFrame, None, None]:
        yielded_count = 0
        with contextlib.ExitStack() as stack:
            container = stack.enter_context(self._open_container(stack))
            stream = select_video_stream(container, self.name)
            if stream.duration and stream.time_base:
                self.duration = float(stream.duration * stream.time_base)
            elif container.duration and len(container.streams) == 1:
                self.duration = container.duration / av.time_base
            for frame in decode_frames(container, self.name, self.options, self.control, self.stats):
                if self.stop.is_set():
                    return
                yielded_count += 1
                yield frame
            declared_frame_count = stream.frames
        if not yielded_count:
            raise E2vtsError(f"{self.name}: no frame could be decoded")
        is_short = (
            self.stats.frame_count < declared_frame_count
            and self.stats.seconds < (self.duration or 0) - _MAX_MISSING_SECONDS
        )
        if self.stats.error_count or is_short or self._is_truncated():
            raise DamagedVideoError(
                f"{self.name}: cut off or damaged; read what there was, up to {self.stats.seconds:.1f} s"
            )

    def _open_container(self, stack: contextlib.ExitStack) -> InputContainer:
        try:
            if "://" in self.location:
                options = get_network_options(self.location)
                container = open_container(self.location, options=options, timeout=self.options.timeout)
            else:
                file = self._open_local_input(stack)
                is_pipe = isinstance(file, PipeReader)
                options = {"analyzeduration": str(_PIPE_PROBE_MICROSECONDS)} if is_pipe else {}
                container = open_container(file, options=options)
        except av.InvalidDataError:
            raise E2vtsError(f"{self.name}: {self._describe_invalid_data()}") from None
        except (av.FFmpegError, OSError) as error:
            raise E2vtsError(f"{self.name}: {describe_open_error(self.location, error)}") from None
        self._format_name = container.format.name
        if reason := _find_unsupported_format(container):
            container.close()
            raise E2vtsError(f"{self.name}: {reason}")
        return container

    def _open_local_input(self, stack: contextlib.ExitStack) -> Any:
        """Return a location or a file object for `open_container`. `stack` closes what is opened here."""
        if self.location == "-":
            is_file = stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
            return sys.stdin.buffer if is_file else PipeReader(sys.stdin.fileno(), self.stop)
        if not self.is_streaming:
            # Without the prefix, FFmpeg takes a name such as "12:30.mp4" for a protocol.
            return f"file:{self.location}"
        descriptor = os.open(self.location, os.O_RDONLY | os.O_NONBLOCK)  # A FIFO may have no writer yet.
        stack.callback(os.close, descriptor)
        return PipeReader(descriptor, self.stop, name=Path(self.location).name)

    def _describe_invalid_data(self) -> str:
        if os.path.isfile(self.location):
            with open(self.location, "rb") as file:
                header = file.read(8)
            if not header:
                return "the file is empty"
            if header[4:] == b"ftyp":
                return (
                    "cut off before its index was written, so no frame can be found; MKV and TS survive a cut"
                )
        return "not a video or an image"

    def _is_truncated(self) -> bool:
        return os.path.isfile(self.location) and is_truncated(Path(self.location), self._format_name)


def _find_unsupported_format(container: InputContainer) -> str | None:
    """Return the reason to reject an input that FFmpeg opens but decodes incorrectly, or None."""
    if container.format.name == "tty":  # FFmpeg renders a text file as terminal output.
        return "not a video or an image"
    brands = container.metadata.get("compatible_brands", "")
    if "mif1" in brands and "msf1" not in brands and len(container.streams.video) > 1:
        return "a HEIC or AVIF image in several parts cannot be read; convert it to JPEG"
    return None


def read_all_frames(video: Path) -> Generator[VideoFrame, None, None]:
    """Yield every frame of a video file."""
    return FileSource(str(video), Options(), threading.Event()).read_frames()
