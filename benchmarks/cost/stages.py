"""Simulating the decoders and the pipeline's stages, to fit the cycles of `PipelineStats.work`'s units."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from e2vts.models.synthetic.corridor import Corridor
from e2vts.models.synthetic.generator import SyntheticDataGenerator
from e2vts.models.synthetic.rng import RandomGenerator
from e2vts.runtime.backends import Tensors
from e2vts.runtime.bundle.loader import Bundle
from e2vts.runtime.cost.tables import UnitCycles
from e2vts.runtime.imaging.codec import write_image
from e2vts.runtime.imaging.transforms import resize_image
from e2vts.targets.profiles import load_target
from e2vts.targets.toolchain.kernel_compiler import build_kernel_library

from .fitting import fit_unit_cycles
from .simulator import (
    BOARDS,
    CACHE_DIRECTORY,
    BlockCounts,
    compute_cycles,
    get_library_directories,
    run_guest,
)

_STAGE_UNITS = {
    "decode": ("decode.",),
    "motion": ("motion.",),
    "best frame": ("best frame.",),
    "edge gate": ("edge gate.",),
    "detect": ("detect.", "detector.calls", "detector.pixels"),
    "track": ("track.", "motion.selections"),
    "read": ("read.", "recognizer.calls"),
    "other": ("motion.frames", "track.words", "read.crops"),
}
"""The prefixes of the units that each stage is fitted to. `other` is the time outside every stage."""
_EMULATED_CPU = "cortex-a72"  # Unlike the backends, the stages run nearly the same code on every core.
_FRAME_RATE = 30
_CODEC_CLIP_FRAME_COUNT = 12
_ENCODERS = (
    ("libx264", {"preset": "medium"}),
    ("libx264", {"preset": "veryfast", "bf": "0"}),
    ("libx264", {"preset": "veryfast", "profile": "baseline"}),
    ("libx265", {"preset": "ultrafast", "x265-params": "log-level=error:pools=none"}),
    ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "6"}),
    ("mpeg4", {}),
    ("mjpeg", {}),
)
_BIT_RATES = (0.02, 0.1, 0.4, 1.2)  # Nominal bits per pixel. Motion JPEG gets six times as many.
_FLIGHT_HEIGHTS = (360, 720, 1080)
_FLIGHT_FRAME_COUNT = 45


class InputTrace(NamedTuple):
    """What the emulated pipeline did for one input."""

    work: dict[str, int]
    blocks: dict[str, BlockCounts]
    """By stage. The networks are the stages `detector` and `recognizer`."""


def trace_inputs(
    cpu: str,
    bundle_directory: Path,
    inputs: Sequence[Path],
    decode_inputs: Sequence[Path] = (),
    *,
    emulates_networks: bool,
) -> list[InputTrace]:
    """Read `inputs`, and only decode `decode_inputs`, on the emulated `cpu`.

    Unless `emulates_networks`, the host runs the networks, which is many times faster.
    """
    bundle = Bundle(bundle_directory)
    load_models = functools.cache(lambda task: bundle.load_models(task, 1))

    def run_network(request: tuple[str, int, Tensors]) -> Tensors:
        task, index, tensors = request
        return load_models(task)[index](tensors)

    kernel_library = build_kernel_library(load_target(BOARDS[cpu]))
    arguments = [str(bundle_directory), str(kernel_library), [*map(str, inputs)], [*map(str, decode_inputs)]]
    (works, section_indices), sections = run_guest(
        cpu, get_library_directories(), "run_pipeline", [*arguments, emulates_networks], run_network
    )
    traces = [InputTrace(work, {}) for work in works]
    for (input_index, stage), section in section_indices.items():
        traces[input_index].blocks[stage] = sections[section]
    return traces


def trace_generated_inputs(bundle_directory: Path) -> list[InputTrace]:
    """Return the traces that the tables are fitted to. They use no real footage."""
    directory = CACHE_DIRECTORY / "inputs"
    if not directory.exists():
        _generate_inputs(directory)
        _generate_codec_clips(directory)
    inputs, decode_inputs = (sorted(directory.glob(f"{prefix}-*")) for prefix in ("read", "decode"))
    return trace_inputs(_EMULATED_CPU, bundle_directory, inputs, decode_inputs, emulates_networks=False)


def fit_stage_cycles(cpu: str, traces: Sequence[InputTrace]) -> dict[str, UnitCycles]:
    """Return `CoreCost.stages` for `cpu`."""
    tables = {}
    for stage, prefixes in _STAGE_UNITS.items():
        counts = []
        blocks = []
        for trace in traces:
            work = {unit: count for unit, count in trace.work.items() if unit.startswith(prefixes) and count}
            # The pipeline's clips are flat or move by whole pixels, so they decode faster than real footage.
            if work and stage in trace.blocks and not (stage == "decode" and "motion" in trace.blocks):
                counts.append(work)
                blocks.append(trace.blocks[stage])
        tables[stage] = fit_unit_cycles(counts, compute_cycles(cpu, blocks))
    return tables


def _generate_inputs(directory: Path) -> None:
    """Write flights, pans over scenes full of words, and still images, in several sizes."""
    directory.mkdir(parents=True)
    scenes = SyntheticDataGenerator.for_testing().generate_test_scenes(RandomGenerator("cost"), 100)
    images = [scene.load_image() for scene in scenes]
    panorama = np.hstack(list(itertools.islice(itertools.cycle(images), 3)))
    pan = [panorama[:360, 9 * index : 9 * index + 640] for index in range(_FLIGHT_FRAME_COUNT)]
    for height in _FLIGHT_HEIGHTS:
        width = height * 16 // 9
        renders = Corridor(height).render_flight(
            _FLIGHT_FRAME_COUNT / _FRAME_RATE, width, height, _FRAME_RATE
        )
        flight = [frame for frame, _ in renders]
        _encode_clip(directory / f"read-flight-{height}.mkv", flight, *_ENCODERS[0], _BIT_RATES[1])
        enlarged_pan = [
            resize_image(frame, width, height)
            for frame in pan[: 2 * _FLIGHT_FRAME_COUNT * 360 // (360 + height)]
        ]
        _encode_clip(directory / f"read-pan-{height}.mkv", enlarged_pan, *_ENCODERS[1], _BIT_RATES[1])
        for suffix in ("jpg", "png"):
            write_image(
                directory / f"read-still-{height}.{suffix}", (flight if suffix == "jpg" else enlarged_pan)[0]
            )
    for suffix in ("jpg", "png"):
        write_image(directory / f"read-scene.{suffix}", images[-1])


def _generate_codec_clips(directory: Path) -> None:
    """Write a moving camera's view of a texture, at fractional offsets, in each codec and bit rate."""
    rng = np.random.default_rng(0)
    size = (640, 360)
    # Octaves of equal amplitude give the 1/f spectrum of natural images.
    octaves = (rng.normal(0, 14, (size[1] // scale, size[0] // scale, 4)) for scale in (2, 4, 8, 16, 32, 64))
    texture = np.sum([cv2.resize(octave, size, interpolation=cv2.INTER_CUBIC) for octave in octaves], axis=0)
    scene = 128 + texture[..., :1] + texture[..., 1:] / 4  # Mostly luma.
    frames = []
    for index in range(_CODEC_CLIP_FRAME_COUNT):
        warp = cv2.getRotationMatrix2D((0, 0), 0.1 * index, 1 + 0.003 * index)
        frame = cv2.warpAffine(scene, warp, size, borderMode=cv2.BORDER_REFLECT)
        frames.append((frame + rng.normal(0, 1.5, frame.shape)).clip(0, 255).astype(np.uint8))
    for (index, encoder), bit_rate in itertools.product(enumerate(_ENCODERS), _BIT_RATES):
        scale = 6 if encoder[0] == "mjpeg" else 1
        _encode_clip(directory / f"decode-{index}-{bit_rate}.mkv", frames, *encoder, scale * bit_rate)


def _encode_clip(
    path: Path, frames: Sequence[np.ndarray], encoder: str, options: Mapping[str, str], bits_per_pixel: float
) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream(encoder, _FRAME_RATE, dict(options))
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.height, codec.width = frames[0].shape[:2]
        codec.pix_fmt = "yuvj420p" if encoder == "mjpeg" else "yuv420p"
        codec.bit_rate = round(bits_per_pixel * codec.width * codec.height * _FRAME_RATE)
        codec.thread_count = 1
        for frame in frames:
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), format="bgr24"))
            )
        container.mux(stream.encode())
