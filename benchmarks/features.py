"""Time every feature through every interface, on small and large inputs."""

import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import cv2
import numpy as np

from e2vts.models.data.formats.icdar import write_boxes
from e2vts.models.synthetic.corridor import get_labels_path
from e2vts.models.synthetic.generator import SyntheticDataGenerator
from e2vts.models.synthetic.rng import RandomGenerator
from e2vts.models.synthetic.text_layout import render_line, stack_lines
from e2vts.runtime import Spotter
from e2vts.runtime.imaging.codec import write_image
from e2vts.runtime.io.inputs import expand_input_paths, spot_input
from e2vts.runtime.video.sources.file import read_all_frames
from e2vts.targets.cache import get_cache_directory
from e2vts.targets.emulation.qemu import find_missing_tools

from .common import (
    E2VTS_COMMAND,
    WORK_DIRECTORY,
    build_bundle,
    generate_flight,
    measure_command,
    measure_cpu_time,
    print_table,
)

SEED = 41


def render_page(words: int, height: int) -> Path:
    layouts = SyntheticDataGenerator.for_testing().layouts
    rng = RandomGenerator(SEED)
    column_count = min(words, 16)
    font = layouts.fonts.sample_font(rng)
    lines = [
        render_line(font, [layouts.texts.sample_word(rng) for _ in range(column_count)], gap=0.7)
        for _ in range(-(-words // column_count))
    ]
    mask, canvas = stack_lines(lines, 0.7, 0).mask, np.full((height, height * 16 // 9, 3), 235, np.uint8)
    scale = min(height / 400, *(0.9 * np.divide(canvas.shape[:2], mask.shape)))
    mask = cv2.resize(mask, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    canvas[height // 20 :, height // 20 :][: mask.shape[0], : mask.shape[1]] -= (mask * 0.8).astype(np.uint8)[
        ..., None
    ]
    write_image(path := WORK_DIRECTORY / f"page-{words}-{height}p.jpg", canvas)
    return path


def write_scenes(count: int) -> Path:
    """Write `count` labeled images of mixed sizes, and return their directory."""
    directory = WORK_DIRECTORY / f"scenes-{count}"
    rng = RandomGenerator(SEED)
    renderer = SyntheticDataGenerator.for_testing().scenes
    if not directory.exists():
        directory.mkdir()
        for number in range(count):
            scene = renderer.render_scene(
                rng, rng.randint(200, 1920), rng.randint(200, 1080), (12, 50), 0.6
            ).mask_truncated_words()
            write_image(directory / f"{number}.jpg", scene.load_image())
            write_boxes(directory / f"gt_{number}.txt", scene.quads, scene.texts)
    return directory


def measure_spotting(host_bundle: Path) -> Iterator[list[object]]:
    inputs = {f"1 word, {height}p": render_page(1, height) for height in (360, 2160)}
    inputs |= {
        f"{words} words, {height}p": render_page(words, height)
        for words, height in ((48, 1080), (496, 1080), (496, 2160))
    }
    inputs |= {f"{count:,} images": write_scenes(count) for count in (30, 300)}
    inputs |= {
        f"{seconds} s of {height}p": generate_flight(seconds, height, SEED).video
        for seconds, height in ((10, 360), (100, 360), (10, 1080), (10, 2160))
    }
    for name, path in inputs.items():
        one, two = (
            measure_command(host_bundle / "run", "spot", path, "--threads", threads) for threads in (1, 2)
        )
        through_host = measure_command(*E2VTS_COMMAND, "spot", "--bundle", host_bundle, path, "--threads", 1)
        spotter = Spotter(host_bundle, threads=1)
        record_count, api_seconds = measure_cpu_time(
            lambda: sum(
                1
                for location in expand_input_paths([str(path)])  # noqa: B023
                for _ in spot_input(spotter, location)  # noqa: B023
            )
        )
        yield [
            name,
            record_count,
            one.seconds,
            two.seconds,
            through_host.seconds,
            api_seconds,
            round(one.megabytes),
        ]


def measure_streams(host_bundle: Path) -> Iterator[list[object]]:
    for seconds, height in ((100, 360), (10, 1080)):
        stream = Spotter(host_bundle, threads=1).open_stream()
        frames = read_all_frames(generate_flight(seconds, height, SEED).video)
        pushes = (functools.partial(stream.push_frame, frame.to_bgr(), frame.time) for frame in frames)
        yield [f"{seconds} s of {height}p", sum(measure_cpu_time(push)[1] for push in pushes)]


def measure_commands(host_bundle: Path) -> Iterator[list[object]]:
    short, long = (generate_flight(seconds, 360, SEED).video for seconds in (10, 100))
    (questions := WORK_DIRECTORY / "questions.txt").write_text("EXIT;B005;")
    with tempfile.TemporaryDirectory() as scratch:
        label = ("label", short, "--labels", get_labels_path(short), "--frames")
        spot = (host_bundle / "run", "spot")
        evaluate = (*E2VTS_COMMAND, "eval", "--gallery", f"{scratch}/g.html", host_bundle)
        jobs = {
            "`e2vts --help`": (*E2VTS_COMMAND, "--help"),
            "`run --help`": (host_bundle / "run", "--help"),
            "`run selftest`": (host_bundle / "run", "selftest"),
            "`run ask`, 100 s of 360p": (host_bundle / "run", "ask", long, questions),
            "`run spot --pattern`, 100 s of 360p": (*spot, long, "--pattern", r"[A-Z]-?\d+"),
            "`run spot --lines`, 100 s of 360p": (*spot, long, "--lines"),
            "`run spot --rotate --roi`, 100 s of 360p": (
                *spot,
                long,
                "--rotate",
                180,
                "--roi",
                "0,0,640,300",
            ),
            "`run spot --annotate`, 10 s of 360p": (*spot, short, "--annotate", f"{scratch}/a.mp4"),
            "`run bench`, 10 s of 360p": (host_bundle / "run", "bench", short, "--meter", "estimate"),
            **{f"`eval`, {n:,} images": (*evaluate, write_scenes(n)) for n in (30, 300)},
            "`eval --baseline`, 30 images": (*evaluate, write_scenes(30), "--baseline", host_bundle),
            "`profile`, 10 s of 360p": (*E2VTS_COMMAND, "profile", host_bundle, short, "--target", "rpi4"),
            "`profile`, 100 s of 360p": (*E2VTS_COMMAND, "profile", host_bundle, long, "--target", "rpi4"),
            "`export`": (*E2VTS_COMMAND, "export", host_bundle, f"{scratch}/export"),
            **{
                f"`label`, {n} frames": (*E2VTS_COMMAND, *label, n, "--output", f"{scratch}/{n}")
                for n in (5, 50)
            },
            "`build`, only downloads cached": (
                "env",
                f"E2VTS_CACHE={_create_download_cache(Path(scratch))}",
                *E2VTS_COMMAND,
                "build",
                "--output",
                f"{scratch}/rpi4",
            ),
            "`build` for another board": (
                "env",
                f"E2VTS_CACHE={scratch}/cache",
                *E2VTS_COMMAND,
                "build",
                "--target",
                "rpi5",
                "--output",
                f"{scratch}/rpi5",
            ),
        }
        if not find_missing_tools():
            jobs["`verify`"] = (*E2VTS_COMMAND, "verify", f"{scratch}/rpi4")
        for name, command in jobs.items():
            cost = measure_command(*command)
            yield [name, cost.seconds, round(cost.megabytes)]


def _create_download_cache(scratch: Path) -> Path:
    (cache := scratch / "cache").mkdir()
    (cache / "libraries").symlink_to(get_cache_directory("libraries"))
    return cache


@click.command(help=__doc__)
def main() -> None:
    cv2.setNumThreads(1)
    host_bundle = build_bundle()
    print_table(
        ["input", "records", "`run`, s", "two threads, s", "`e2vts`, s", "API, CPU s", "`run`, MB"],
        measure_spotting(host_bundle),
    )
    print_table(["input", "`push_frame`, CPU s"], measure_streams(host_bundle))
    print_table(["command", "s", "MB"], measure_commands(host_bundle))


if __name__ == "__main__":
    main()
