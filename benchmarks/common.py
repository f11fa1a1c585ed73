"""Helpers shared by the benchmarks: bundles, generated inputs, timing and tables."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from e2vts.models.data.examples import Clip
from e2vts.models.data.formats.icdar_video import read_clip
from e2vts.models.synthetic.corridor import get_labels_path, write_sample

WORK_DIRECTORY = Path("build/benchmarks")
E2VTS_COMMAND = (sys.executable, "-m", "e2vts.compiler")


class CommandCost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure_command(*command: object) -> CommandCost:
    """Run `command` under GNU time; a direct child would inherit this process's peak memory."""
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("r") as usage_file:
        timed = ["time", "--format=%U %S %M", f"--output={usage_file.name}", *map(str, command)]
        start = time.perf_counter()
        result = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - start
        if result.returncode:
            sys.exit(result.stderr)
        user, system, kilobytes = map(float, usage_file.read().split())
    return CommandCost(seconds, user + system, kilobytes / 1024)


def measure_cpu_time[T](function: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return function(), time.process_time() - start


def build_bundle(*options: object) -> Path:
    """Build with the command-line `options` (default target: host), and return the bundle's path."""
    name = "_".join(Path(str(option)).name.lstrip("-") for option in options) or "default"
    target = () if "--target" in options else ("--target", "host")
    measure_command(*E2VTS_COMMAND, "build", "--output", WORK_DIRECTORY / name, *target, *options)
    return WORK_DIRECTORY / name


def generate_flight(seconds: float, height: int, seed: int) -> Clip:
    video = WORK_DIRECTORY / f"flight-{seconds:g}s-{height}p-{seed}.mp4"
    if not get_labels_path(video).exists():
        WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
        write_sample(video, seconds, round(height * 8 / 9) * 2, height, seed)
    return read_clip(video, get_labels_path(video))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, flushing each row because one may take minutes."""
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    for row in rows:
        cells = (
            "" if cell is None else f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row
        )
        print(f"| {' | '.join(cells)} |", flush=True)
