"""Demultiplexing one video stream. Each reader yields a packet, and whether it is a file's last."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import av
from av.container import InputContainer

if TYPE_CHECKING:
    from .decoder import DecodeStats

_DEVICE_POLL_SECONDS = 0.015  # Half a frame at 30 per second. The driver stamps and buffers the frames.


def read_file_packets(
    container: InputContainer, stream: av.VideoStream, stats: "DecodeStats"
) -> Iterator[tuple[av.Packet, bool]]:
    """Yield the packets of a file or pipe, and count its errors in `stats`."""
    previous = None
    try:
        for packet in container.demux(stream):
            if packet.size:
                # Where two transport streams were concatenated, an intact packet is marked corrupt.
                stats.error_count += packet.is_corrupt and container.format.name != "mpegts"
                if previous is not None:
                    yield previous, False
                previous = packet
    except av.FFmpegError:
        stats.error_count += 1
    if previous is not None:
        yield previous, True


def read_live_packets(
    container: InputContainer, stream: av.VideoStream, timeout: float
) -> Iterator[tuple[av.Packet, bool]]:
    """Yield the packets of a live source. Raises `TimeoutError` after `timeout` seconds without video."""
    is_device = "v4l2" in container.format.name
    deadline = time.monotonic() + timeout
    # Other streams are read too: while audio arrives, FFmpeg's own timeout never expires.
    for packet in _poll_device(container, stream) if is_device else container.demux():
        if packet is not None and packet.size and packet.stream_index == stream.index:
            yield packet, False
            deadline = time.monotonic() + timeout
        elif time.monotonic() > deadline:
            raise TimeoutError(0, f"no frame for {timeout:g} s")


def _poll_device(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet | None]:
    """Yield the packets of a V4L2 device that was opened non-blocking, and None while it has none."""
    while True:
        try:
            packet = _copy_packet(next(container.demux(stream)))
        except av.BlockingIOError:
            time.sleep(_DEVICE_POLL_SECONDS)
            packet = None
        yield packet


def _copy_packet(packet: av.Packet) -> av.Packet:
    """Copy out of the driver's buffer, which a raw frame would share, and which closing unmaps."""
    copy = av.Packet(packet.size)
    if packet.size:
        copy.update(packet)
    copy.stream = packet.stream
    copy.pts, copy.dts = packet.pts, packet.dts
    copy.is_keyframe = packet.is_keyframe
    return copy
