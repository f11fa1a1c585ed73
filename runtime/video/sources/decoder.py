"""Decoding with PyAV, skipping the work for frames that the consumer does not need."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import av
from av.container import InputContainer

from ...cost.counting import DecodeCounter
from ...errors import E2vtsError
from ...imaging.memory import compute_pixel_limit, describe_pixel_limit
from ...options import Options
from ..frames import VideoFrame
from .hardware import HardwareDecoder
from .packets import read_file_packets, read_live_packets

_MAX_FRAME_PIXELS = 80_000_000  # More than twice an 8K frame.
_BYTES_PER_PIXEL = 8  # Peak memory of Motion JPEG, measured at 6.2, and a margin.
_DEFAULT_FRAME_RATE = 25  # Frames per second; FFmpeg's default.
_MIN_PERIODS_TO_SKIP = 2.4  # Frame periods per interval above which non-reference frames are not decoded.
_MAX_SKIPPED_SECONDS = 0.2  # A longer gap between reference frames ends that, as it could hide a word.
_MAX_BACKWARD_SECONDS = 1  # A timestamp that goes back further starts a new clock.


@dataclass
class DecodeControl:
    """Decoder settings that the consumer may change at any time."""

    min_interval: float = 0.0
    """Seconds between yielded frames; 0 yields every frame."""
    keyframes_only: bool = False


@dataclass
class DecodeStats:
    """Counters of a source's decoder."""

    frame_count: int = 0
    """Packets demultiplexed, including those that were not decoded."""
    seconds: float = 0.0
    """The end time of the last decoded frame."""
    error_count: int = 0
    stale_frame_count: int = 0
    """Frames of a live source that were dropped because the consumer was busy."""
    connection_attempt_count: int = 0
    """Times that a live source was opened, successfully or not."""
    work: Counter[str] = field(default_factory=Counter)
    """The decoder's part of `PipelineStats.work`."""


def open_container(location: Any, **settings: Any) -> InputContainer:
    """Open a path, URL or file object for reading. `settings` are passed to `av.open`."""
    if int(av.__version__.split(".")[0]) < 19:  # Older versions reject metadata that is not UTF-8.
        settings["metadata_errors"] = "replace"
    return av.open(location, "r", **settings)


def select_video_stream(container: InputContainer, name: str) -> av.VideoStream:
    """Return the widest video stream that is not cover art. `name` is for the error message."""
    cover = av.stream.Disposition.attached_pic
    streams = [s for s in container.streams.video if s.codec_context and not s.disposition & cover]
    if not streams:
        raise E2vtsError(f"{name}: has no video stream")
    return max(streams, key=lambda stream: stream.codec_context.width)


def decode_frames(
    container: InputContainer,
    name: str,
    options: Options,
    control: DecodeControl,
    stats: DecodeStats,
    *,
    is_live: bool = False,
) -> Iterator[VideoFrame]:
    """Yield frames at least `control.min_interval` seconds apart, and always the last frame.

    Times are seconds from the container's start, and never decrease. Updates `stats`.
    """
    stream = select_video_stream(container, name)
    codec = stream.codec_context
    pixel_limit = min(_MAX_FRAME_PIXELS, compute_pixel_limit(_BYTES_PER_PIXEL, options.memory_mb))
    if codec.width * codec.height > pixel_limit:
        raise E2vtsError(
            f"{name}: {describe_pixel_limit(codec.width, codec.height, pixel_limit, _MAX_FRAME_PIXELS)}"
        )
    # Detection runs beside decoding, and each decoder thread holds frames of its own.
    thread_count = options.threads or 1
    codec.thread_count = min(thread_count, max(2, thread_count // 2))
    codec.thread_type = "SLICE" if is_live else "AUTO"
    # A stream without timestamps reports 25 frames per second whatever its own header says.
    is_raw = stream.start_time is None
    # A partly decoded frame is the only evidence that a raw stream was truncated.
    codec.options = {
        "max_pixels": str(pixel_limit),
        "err_detect": "explode" if is_raw and not is_live else "0",
    }
    period = 1 / float((is_raw and codec.framerate) or stream.guessed_rate or _DEFAULT_FRAME_RATE)
    if is_live:
        packets = read_live_packets(container, stream, options.timeout)
    else:
        packets = read_file_packets(container, stream, stats)
    can_use_hardware = options.hardware_decode and codec.name == "h264" and not is_raw
    decoder = HardwareDecoder(codec) if can_use_hardware and HardwareDecoder.is_available() else codec

    counter = DecodeCounter(codec.name, codec.profile, stats.work)
    time_base = float(stream.time_base or 0)
    is_intra_only = codec.codec.intra_only
    origin = None if is_live or container.start_time is None else container.start_time / av.time_base
    time = -period
    yield_time = float("-inf")
    pending = None
    is_skipping = False
    has_long_gaps = False
    for packet, is_last in itertools.chain(packets, [(None, True)]):
        stats.frame_count += packet is not None
        # Frames without timestamps are timed by counting, so they cannot be skipped.
        pts = None if packet is None or is_last else packet.pts
        if (
            pts is not None
            and origin is not None
            and is_intra_only
            and not _is_due(pts * time_base - origin, yield_time, control, period)
        ):
            continue
        # Skipping can end only at a keyframe, since the frames before it lack their references.
        is_skipping = control.keyframes_only or (is_skipping and not (packet is None or packet.is_keyframe))
        is_sparse = control.min_interval > _MIN_PERIODS_TO_SKIP * period and not has_long_gaps
        skip_mode = "NONKEY" if is_skipping else "NONREF" if is_sparse else "DEFAULT"
        decoder.skip_frame = skip_mode if pts is not None else "DEFAULT"
        if packet is not None:
            counter.add_packet(packet.pts, packet.size)
        for decoded in _decode_packet(decoder, packet, stats):
            counter.add_frame(decoded.pts, decoded.width * decoded.height)
            if decoded.pts is None:
                time += period
            else:
                timestamp = decoded.pts * time_base
                origin = timestamp if origin is None else origin
                if timestamp - origin < time - _MAX_BACKWARD_SECONDS:  # Concatenated recordings.
                    origin = timestamp - time - period
                max_gap = max(_MAX_SKIPPED_SECONDS, control.min_interval) + period / 2
                has_long_gaps |= skip_mode == "NONREF" and timestamp - origin - max(time, 0) > max_gap
                time = max(time, timestamp - origin, 0.0)
            stats.seconds = time + period
            pending = (decoded, time)
            if _is_due(time, yield_time, control, period):
                yield_time = time
                pending = None
                yield _create_frame(decoder, decoded, time)
    if pending:
        yield _create_frame(decoder, *pending)


def _create_frame(
    decoder: av.VideoCodecContext | HardwareDecoder, decoded: av.VideoFrame, time: float
) -> VideoFrame:
    if isinstance(decoder, HardwareDecoder):
        return VideoFrame(decoder.detach_frame(decoded), time, decoder.rotation)
    return VideoFrame(decoded, time)


def _is_due(time: float, previous_time: float, control: DecodeControl, period: float) -> bool:
    return not -_MAX_BACKWARD_SECONDS < time - previous_time < control.min_interval - period / 2


def _decode_packet(
    decoder: av.VideoCodecContext | HardwareDecoder, packet: av.Packet | None, stats: DecodeStats
) -> list[av.VideoFrame]:
    try:
        frames = decoder.decode(packet)
    except av.FFmpegError:
        stats.error_count += 1
        return []
    stats.error_count += any(frame.is_corrupt for frame in frames)
    return frames
