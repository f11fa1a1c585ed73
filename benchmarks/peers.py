"""Accuracy and CPU time beside RapidOCR and Tesseract, on one thread.

Each DATA directory holds labelled words or scenes, or videos with a NAME.words.txt that lists their words.
Precision is scored on the videos whose names are in the directory's complete.txt.
"""

import json
import shutil
import subprocess
import timeit
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import av
import click
import cv2
import numpy as np
from uv import find_uv_bin

from e2vts.models.data.dataset import read_dataset
from e2vts.models.data.examples import Scene
from e2vts.models.evaluation.metrics import MIN_WORD_LENGTH, MatchCounts, compute_mean, split_scored_words
from e2vts.runtime import Spotter
from e2vts.runtime.geometry.overlap import compute_intersection_areas
from e2vts.runtime.geometry.quads import as_float32, compute_areas
from e2vts.runtime.imaging.codec import read_image
from e2vts.runtime.io.files import read_text
from e2vts.runtime.text.normalization import normalize_text

from .common import WORK_DIRECTORY, build_bundle, measure_command, measure_cpu_time, print_table
from .features import render_page

PEERS = {
    "RapidOCR 1.4 (PP-OCRv4)": ["rapidocr-onnxruntime==1.4.4"],
    "RapidOCR 3 (PP-OCRv6)": ["rapidocr==3.10.1", "onnxruntime"],
    "Tesseract 5": [],
}
Results = list[tuple[Any, float]]


def install_peer(name: str) -> Path:
    directory = WORK_DIRECTORY / f"peer-{normalize_text(name)}"
    if not directory.exists():
        # Their opencv-python needs a desktop's libraries.
        (WORK_DIRECTORY / "excluded.txt").write_text("opencv-python")
        subprocess.run([find_uv_bin(), "venv", "--quiet", directory], check=True)
        packages = [
            *PEERS[name],
            "av",
            "opencv-python-headless",
            "--excludes",
            WORK_DIRECTORY / "excluded.txt",
        ]
        subprocess.run(
            [find_uv_bin(), "pip", "install", "--quiet", "--python", directory, *packages], check=True
        )
    return directory / "bin/python"


def run_system(system: str | Spotter, kind: str, paths: Sequence[Any]) -> Results:
    """Return the result for each file, and the CPU seconds that it took."""
    if isinstance(system, str):
        command = [install_peer(system), Path(__file__).with_name("peer_worker.py"), system, kind]
        lines = subprocess.run(
            command, input="\n".join(map(str, paths)), stdout=subprocess.PIPE, text=True, check=True
        ).stdout
        return [json.loads(line) for line in lines.splitlines()]
    function = {
        "words": lambda image: system.read([image])[0].text,
        "scenes": lambda image: [(word.quad, word.text) for word in system.spot(image)],
        "videos": lambda video: [(word.quad, word.text) for word in system.spot_video(video)],
    }[kind]
    inputs = paths if kind == "videos" else map(read_image, paths)
    return [measure_cpu_time(lambda: function(argument)) for argument in inputs]  # noqa: B023


def split_tokens(text: str, known: set[str]) -> list[str]:
    """Return the scored words of `text`. Line readers drop spaces, so runs of `known` words are split."""
    words = []
    for token in map(normalize_text, text.split()):
        splits: dict[int, list[str]] = {0: []}
        for start in range(len(token)):
            for word in sorted(known, key=len, reverse=True) if start in splits else ():
                if word and token.startswith(word, start):
                    splits.setdefault(start + len(word), [*splits[start], word])
        words += splits.get(len(token), [token])
    return [word for word in words if len(word) >= MIN_WORD_LENGTH]


def count_matches(found: list[tuple[Any, str]], scene: Scene) -> MatchCounts:
    """Count words that equal a label and overlap it by half the smaller area."""
    expected = [[*map(normalize_text, split_scored_words(text))] for text in scene.texts]
    is_ignored, known = (
        np.array([not words for words in expected], bool),
        {normalize_text(word) for text in scene.texts for word in text.split()},
    )
    counts = MatchCounts(ground_truth_count=sum(map(len, expected)))
    for quad, text in found:
        (shared,) = compute_intersection_areas(as_float32([quad]), scene.quads)
        is_overlapping = shared > np.minimum(compute_areas(as_float32(quad)), compute_areas(scene.quads)) / 2
        for token in split_tokens(text, known):
            label = next(
                (expected[index] for index in np.flatnonzero(is_overlapping) if token in expected[index]),
                None,
            )
            if label is not None:
                label.remove(token)
            counts += MatchCounts(
                label is not None, label is not None or not (is_overlapping & is_ignored).any()
            )
    return counts


def score_videos(system: str | Spotter, directory: Path) -> dict[str, Any]:
    lists = sorted(directory.glob("*.words.txt"))
    videos = [
        next(path for path in directory.glob(file.name.replace("words.txt", "*")) if path != file)
        for file in lists
    ]
    results = run_system(system, "videos", videos)
    complete_path = directory / "complete.txt"
    complete_names = read_text(complete_path).split() if complete_path.exists() else []
    recalls = []
    precisions = []
    false_count = 0
    video_seconds = 0.0
    for file, video, (found, _) in zip(lists, videos, results, strict=True):
        listed = set(map(normalize_text, read_text(file).split()))
        read = [token for _, text in found for token in split_tokens(text, listed)]
        if expected := {word for word in listed if len(word) >= MIN_WORD_LENGTH}:
            recalls.append(len(expected & set(read)) / len(expected))
        if video.stem in complete_names:
            precisions.append(len(expected & set(read)) / max(1, len(set(read))))
        false_count += 0 if listed else len(set(read))
        with av.open(video) as container:
            video_seconds += container.duration / av.time_base
    cpu = sum(seconds for _, seconds in results) / video_seconds
    return {
        "recall": compute_mean(recalls),
        "precision": compute_mean(precisions),
        "false words": false_count,
        "CPU s a second": cpu,
    }


def score_directory(system: str | Spotter, directory: Path) -> dict[str, Any]:
    if any(directory.glob("*.words.txt")):
        return score_videos(system, directory)
    dataset = read_dataset([directory])
    examples, kind = (dataset.words, "words") if dataset.words else (dataset.scenes, "scenes")
    found, seconds = zip(*run_system(system, kind, [example.source for example in examples]), strict=True)
    milliseconds = 1000 * float(np.mean(seconds))
    if dataset.words:
        is_correct = [
            normalize_text(text) == normalize_text(word.text)
            for text, word in zip(found, dataset.words, strict=True)
        ]
        return {"accuracy": float(np.mean(is_correct)), "ms a word": milliseconds}
    return {
        "spotting F": sum(map(count_matches, found, dataset.scenes, strict=True), MatchCounts()).f_score,
        "ms an image": milliseconds,
    }


def measure_launch_seconds(system: str | Spotter, image_path: Path) -> float:
    """Return the median wall-clock seconds from launch to exit, of seven runs."""

    def run_once() -> object:
        if isinstance(system, str):
            return run_system(system, "launch", [image_path])
        return measure_command(system.bundle.path / "run", "spot", image_path, "--threads", 1)

    return float(np.median(timeit.repeat(run_once, number=1, repeat=7)))


def generate_rows(systems: list[str | Spotter], directories: Sequence[Path]) -> Iterator[list[object]]:
    image_path = render_page(1, 360)
    yield ["launch to exit, s", *(measure_launch_seconds(system, image_path) for system in systems)]
    for directory in directories:
        columns = [score_directory(system, directory) for system in systems]
        yield from (
            [f"{directory.name}, {name}", *(column[name] for column in columns)] for name in columns[0]
        )


@click.command(help=__doc__)
@click.argument(
    "data", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--bundle", "others", multiple=True, help="Another bundle to compare.")
def main(data: tuple[Path, ...], others: tuple[str, ...]) -> None:
    cv2.setNumThreads(1)
    peers = [name for name, packages in PEERS.items() if packages or shutil.which("tesseract")]
    spotters = [Spotter(directory, threads=1) for directory in (build_bundle(), *others)]
    print_table(["", "e2vts", *others, *peers], generate_rows([*spotters, *peers], data))


if __name__ == "__main__":
    main()
