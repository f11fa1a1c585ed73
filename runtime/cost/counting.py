"""Counting the work of the decoders and the networks."""

import math
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from ..backends import Tensors
from ..filters.early_exit import TAIL_SIZE
from ..stats import PipelineStats
from .tables import UnitCycles, compute_total_cycles

Output = TypeVar("Output", Tensors, Tensors | None)

_MAX_PENDING_PACKETS = 64  # More than any decoder's reordering and threading delay.
_CODEC_FAMILIES = {"hevc": "hevc", "av1": "hevc", "libdav1d": "hevc", "vp9": "vp9", "mjpeg": "mjpeg"}
_CODEC_FAMILIES |= dict.fromkeys(("mpeg1video", "mpeg2video", "mpeg4", "h263", "rawvideo"), "mpeg4")
"""The simulated codec that prices each of FFmpeg's decoders. Any other is priced as H.264."""


def count_pixels(task: str, shape: tuple[int, ...]) -> int:
    """Return the pixels in an input of `shape`: NHWC for a "detector", and NCHW for a "recognizer"."""
    return shape[1] * shape[2] if task == "detector" else shape[2] * shape[3]


def compute_inference_cycles(unit_cycles: UnitCycles, task: str, shape: tuple[int, ...]) -> float:
    """Return the cycles of one inference on an input of `shape`, without an early exit or a reshape."""
    pixel_count = count_pixels(task, shape)
    quantities = {"calls": 1, "pixels": pixel_count, "tail_calls": 1, "tail_pixels": pixel_count}
    return compute_total_cycles(unit_cycles, {f"{task}.{name}": count for name, count in quantities.items()})


def count_inferences(
    model: Callable[[Tensors], Output], task: str, stats: PipelineStats
) -> Callable[[Tensors], Output]:
    """Wrap the model of `task`, "detector" or "recognizer", so that `stats` counts its calls and pixels.

    Calls that do not exit early are also counted as `tail_calls` and `tail_pixels`, and those whose
    shape differs from the previous call's as `reshaped_pixels`.
    """
    previous_shape = None

    def run_model(inputs: Tensors) -> Output:
        nonlocal previous_shape
        shape = inputs["image"].shape
        pixel_count = count_pixels(task, shape)
        if shape != previous_shape:
            previous_shape = shape
            stats.count_work(task, reshaped_pixels=pixel_count)
        outputs = model(inputs)
        stats.count_work(task, calls=1, pixels=pixel_count)
        if outputs is not None:
            tail_pixel_count = int(outputs[TAIL_SIZE].prod()) if TAIL_SIZE in outputs else pixel_count
            stats.count_work(task, tail_calls=1, tail_pixels=tail_pixel_count)
        return outputs

    return run_model


class DecodeCounter:
    """Adds a video decoder's work to `work`, leaving out the bits of the packets that it skips."""

    def __init__(self, codec_name: str, profile: str | None, work: Counter[str]) -> None:
        # The baseline profile lacks CABAC and B-frames, which cost the most.
        default_family = "h264_baseline" if "Baseline" in (profile or "") else "h264"
        self._prefix = f"decode.{_CODEC_FAMILIES.get(codec_name, default_family)}"
        self._work = work
        self._pending_bytes = Counter[int | None]()
        self._decode_count = 2  # FFmpeg also decodes the first frame when it probes the stream.

    def add_packet(self, timestamp: int | None, size: int) -> None:
        """Record a packet of `size` bytes that is passed to the decoder."""
        self._pending_bytes[timestamp] += size
        if len(self._pending_bytes) > _MAX_PENDING_PACKETS:
            del self._pending_bytes[next(iter(self._pending_bytes))]

    def add_frame(self, timestamp: int | None, pixel_count: int) -> None:
        """Record a decoded frame, and the packet with the same `timestamp`."""
        bit_count = 8 * self._pending_bytes.pop(timestamp, 0)
        # The cost is concave in the bits: the first few turn skipped blocks into interpolated, filtered ones.
        counts = {
            "pixels": pixel_count,
            "bits": bit_count,
            "geometric_mean": math.isqrt(pixel_count * bit_count),
        }
        for quantity, count in counts.items():
            self._work[f"{self._prefix}_{quantity}"] += self._decode_count * count
        self._decode_count = 1
