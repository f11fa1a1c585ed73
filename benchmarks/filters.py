"""Stages I and II: the numba kernels against the same work in plain OpenCV and NumPy."""

import functools
import timeit
from collections.abc import Iterator
from pathlib import Path

import av
import click
import cv2
import numpy as np

from e2vts.runtime.bundle.loader import Bundle
from e2vts.runtime.filters import WORKING_SIDE, edge_gate, sharpness
from e2vts.runtime.imaging.codec import read_image
from e2vts.runtime.kernels.planes import compute_laplacian_variance
from e2vts.runtime.video.frames import VideoFrame
from tests.support import reference_filters as reference

from .common import build_bundle, generate_flight, print_table

THRESHOLD = 40


def run_kernel_filters(decoded: av.VideoFrame) -> None:
    frame = VideoFrame(decoded, 0)
    luma = frame.get_luma(factor := frame.compute_downscale_factor(WORKING_SIDE))
    compute_laplacian_variance(luma)
    sharpness.compute_mean_fft_magnitude(luma)
    edge_gate.compute_edge_projections(luma, frame.get_chroma(factor), THRESHOLD)


def run_reference_filters(decoded: av.VideoFrame) -> None:
    factor = VideoFrame(decoded, 0).compute_downscale_factor(WORKING_SIDE)
    planes = [
        np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width] for plane in decoded.planes
    ]
    luma, *chroma = (reference.downscale_plane(plane, factor) for plane in planes)
    reference.compute_laplacian_variance(luma)
    reference.compute_mean_fft_magnitude(sharpness.sample_center(luma))
    reference.compute_edge_projections(luma, chroma, THRESHOLD)


def generate_rows(image_paths: tuple[Path, ...]) -> Iterator[list[object]]:
    frames = {}
    for height in (360, 1080):
        with av.open(generate_flight(10, height, 41).video) as container:
            frames[f"corridor, {height}p"] = next(container.decode(video=0))
    for image_path in image_paths:
        frames[image_path.name] = av.VideoFrame.from_ndarray(read_image(image_path), format="bgr24").reformat(
            format="yuv420p"
        )
    for name, decoded in frames.items():
        kernel_ms, reference_ms = (
            100 * min(timeit.repeat(functools.partial(function, decoded), number=10, repeat=10))
            for function in (run_kernel_filters, run_reference_filters)
        )
        yield [name, kernel_ms, reference_ms, f"{reference_ms / kernel_ms:.1f}×"]


@click.command(help=__doc__)
@click.argument("image_paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
def main(image_paths: tuple[Path, ...]) -> None:
    cv2.setNumThreads(1)
    Bundle(build_bundle()).load_kernels()
    print_table(["frame", "kernels, ms", "plain, ms", "gain"], generate_rows(image_paths))


if __name__ == "__main__":
    main()
