"""The H.264 decoder of a Pi 3, 4 or Zero 2, with a fallback to software at any point of a stream."""

import logging
import re
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import cast

import av
import numpy as np

logger = logging.getLogger("e2vts")

HARDWARE_DEVICE = Path("/dev/video10")
_CODEC_NAME = "h264_v4l2m2m"
_TIMEOUT_SECONDS = 2.0  # For one packet, which normally takes under 20 ms.
_MAX_PENDING_PACKETS = 40  # Without a frame: more than FFmpeg's 16 input buffers and 16 reordered frames.
_MAX_HISTORY_PACKETS = 1000  # Bounds the memory for a stream that has no keyframes.
# NAL unit types (ITU-T H.264, table 7-1).
_SLICE_TYPES = (1, 5)
_PARAMETER_SET_TYPES = (7, 8)


class HardwareDecoder:
    """Takes the place of `software`, a stream's own H.264 decoder.

    Software decodes the first frame, which gives the rotation and colors that the hardware does not
    report. At each switch of decoder, the packets since the last keyframe are decoded again, so that no
    frame is lost or repeated.

    Attributes:
        skip_frame: "DEFAULT", "NONREF" or "NONKEY". FFmpeg's V4L2 decoder ignores its own such setting,
            so the packets are dropped here.
    """

    _has_stalled = False  # A stalled decoder keeps its thread and buffers, so no other is opened.

    def __init__(self, software: av.VideoCodecContext) -> None:
        self.skip_frame = "DEFAULT"
        self._software = software
        self._hardware: av.VideoCodecContext | None = None
        self._first_frame: av.VideoFrame | None = None
        self._history: list[av.Packet] = []
        self._delivered_pts: set[int | None] = set()
        self._duplicate_pts: set[int | None] = set()
        self._pending_count = 0
        self._is_software_only = False
        extradata = software.extradata or b""
        # MP4 and Matroska put a length before each NAL unit, and other containers a start code.
        self._length_size = (extradata[4] & 3) + 1 if len(extradata) > 4 and extradata[0] == 1 else 0

    @classmethod
    def is_available(cls) -> bool:
        """Return whether the device exists and has not stalled in this process."""
        return HARDWARE_DEVICE.exists() and not cls._has_stalled

    @property
    def rotation(self) -> int | None:
        """The stream's rotation in degrees, once a frame has been decoded."""
        return None if self._first_frame is None else self._first_frame.rotation

    def decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        """Decode `packet`, or drain the decoder if it is None. Pass a frame to `detach_frame` to keep it."""
        if packet is not None and self._should_skip(packet):
            return []
        if self._is_software_only:
            return self._filter_duplicates(self._software.decode(packet))
        if packet is not None:
            self._history.append(packet)
            del self._history[:-_MAX_HISTORY_PACKETS]
        if self._first_frame is None:
            frames = self._filter_duplicates(self._software.decode(packet))
            self._first_frame = frames[0] if frames else None
            return frames
        try:
            return self._decode_in_hardware(packet)
        except (av.FFmpegError, ValueError, TimeoutError) as error:
            self._is_software_only = True
            HardwareDecoder._has_stalled |= isinstance(error, TimeoutError)
            log = logger.warning if isinstance(error, TimeoutError) else logger.debug
            log("the hardware decoder failed (%s); decoding in software", error)
        self._hardware = None
        self._software.flush_buffers()
        self._duplicate_pts = set(self._delivered_pts)
        packets = self._history if packet is not None else [*self._history, None]
        self._history = []
        return [frame for item in packets for frame in self._filter_duplicates(self._decode_leniently(item))]

    def detach_frame(self, frame: av.VideoFrame) -> av.VideoFrame:
        """Return a copy that holds none of the hardware's 20 buffers, which block it when they run out."""
        if self._hardware is None or self._first_frame is None:
            return frame
        copy = av.VideoFrame(frame.width, frame.height, frame.format.name)
        for source, target in zip(
            map(_get_plane_rows, frame.planes), map(_get_plane_rows, copy.planes), strict=True
        ):
            width = min(source.shape[1], target.shape[1])
            target[:, :width] = source[:, :width]
        copy.pts = frame.pts
        copy.color_range = self._first_frame.color_range
        copy.colorspace = self._first_frame.colorspace
        return copy

    def _decode_in_hardware(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        if packet is not None and packet.pts is None:
            raise ValueError("a packet has no timestamp")
        packets = [packet]
        if self._hardware is None:
            self._hardware = self._create_hardware_codec()
            self._duplicate_pts = set(self._delivered_pts)
            packets = [*self._history] if packet is not None else [*self._history, None]
        frames: list[av.VideoFrame] = []
        for item in packets:
            decoded = _decode_with_timeout(self._hardware, item)
            self._pending_count = 0 if decoded else self._pending_count + 1
            frames += decoded if len(packets) == 1 else map(self.detach_frame, decoded)
        # A decoder can open and yet return nothing, for a profile or size that it does not support.
        last_pts = max((item.pts or 0 for item in self._history), default=0) if packet is None else None
        is_incomplete = packet is None and last_pts not in self._delivered_pts | {
            frame.pts for frame in frames
        }
        if self._pending_count > _MAX_PENDING_PACKETS or is_incomplete:
            raise ValueError(f"no frame from {self._pending_count} packets")
        return self._filter_duplicates(frames)

    def _create_hardware_codec(self) -> av.VideoCodecContext:
        if self._first_frame is not None and self._first_frame.interlaced_frame:
            raise ValueError("the stream is interlaced")
        codec = cast(av.VideoCodecContext, av.CodecContext.create(_CODEC_NAME, "r"))
        codec.extradata = self._software.extradata
        codec.width, codec.height = self._software.width, self._software.height
        # Timestamps pass through the driver in microseconds, and are lost without this.
        codec.pkt_timebase = self._software.pkt_timebase
        return codec

    def _decode_leniently(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            return self._software.decode(packet)
        except av.InvalidDataError:  # A truncated history starts without a keyframe.
            return []

    def _filter_duplicates(self, frames: list[av.VideoFrame]) -> list[av.VideoFrame]:
        """Return the `frames` that the previous decoder did not deliver, and trim the history."""
        new_frames = []
        for frame in frames:
            if frame.pts is not None and frame.pts in self._duplicate_pts:
                self._duplicate_pts.remove(frame.pts)
            else:
                new_frames.append(frame)
        timestamps = {frame.pts for frame in new_frames}
        keyframes = [i for i, item in enumerate(self._history) if item.pts in timestamps and item.is_keyframe]
        del self._history[: max(keyframes, default=0)]
        self._delivered_pts = (self._delivered_pts | timestamps) & {item.pts for item in self._history}
        return new_frames

    def _should_skip(self, packet: av.Packet) -> bool:
        if self.skip_frame == "DEFAULT" or packet.is_keyframe:
            return False
        if self.skip_frame == "NONKEY":
            return True
        for header in _iter_nal_headers(memoryview(packet), self._length_size):
            if header & 0x1F in _SLICE_TYPES + _PARAMETER_SET_TYPES:
                return header & 0x60 == 0  # nal_ref_idc, which is 0 in all slices of a picture or in none.
        return False


def _iter_nal_headers(data: memoryview, length_size: int) -> Iterator[int]:
    """Yield the first byte of each NAL unit. A `length_size` of 0 means start codes."""
    if not length_size:
        yield from (match[1][0] for match in re.finditer(rb"\0\0\x01(.)", data, re.DOTALL))
        return
    offset = length_size
    while offset < len(data):
        yield data[offset]
        offset += int.from_bytes(data[offset - length_size : offset], "big") + length_size


def _get_plane_rows(plane: av.video.plane.VideoPlane) -> np.ndarray:
    return np.frombuffer(memoryview(plane), np.uint8, plane.height * plane.line_size).reshape(
        plane.height, -1
    )


def _decode_with_timeout(codec: av.VideoCodecContext, packet: av.Packet | None) -> list[av.VideoFrame]:
    """Decode on a daemon thread, since FFmpeg waits for the driver without a time limit."""
    future: Future[list[av.VideoFrame]] = Future()

    def run_decoder() -> None:
        try:
            future.set_result(codec.decode(packet))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run_decoder, daemon=True).start()
    try:
        return future.result(_TIMEOUT_SECONDS)
    except TimeoutError:
        raise TimeoutError(f"no answer in {_TIMEOUT_SECONDS:g} s") from None
