"""The papers' ablations, and sweeps of the build's settings."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import cv2

from e2vts.compiler.cost.profiling import select_estimators
from e2vts.compiler.pipeline.inference import create_detector, create_recognizer
from e2vts.compiler.pipeline.manager import compile_models
from e2vts.compiler.pipeline.model import TASKS, Task
from e2vts.compiler.settings import BuildSettings
from e2vts.models.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from e2vts.models.data.dataset import read_dataset
from e2vts.models.evaluation.images import score_scenes, score_words
from e2vts.models.evaluation.metrics import compute_detection_f_score, compute_word_accuracy
from e2vts.models.evaluation.videos import read_frame_times, score_clip
from e2vts.models.pruning.nested_slices import extract_slice
from e2vts.models.registry import resolve_model_path
from e2vts.runtime import Spotter
from e2vts.targets.profiles import load_target

from .common import WORK_DIRECTORY, build_bundle, generate_flight, measure_cpu_time, print_table
from .peers import score_videos

DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
VIDEO_HEADINGS = ("recall", "precision", "false words", "CPU s a second", "Pi 4, G cycles a second")
STAGES = {"I": "best_frame", "II": "edge_gate", "III": "early_exit"}


def estimate_gigacycles(spotter: Spotter) -> float:
    """Estimate a Pi 4's cycles for all that `spotter` has read."""
    (estimator,) = select_estimators(spotter.bundle, ["rpi4"])
    stage_cycles = estimator.compute_stage_cycles(spotter.stats.work, spotter.bundle.manifest.model_costs)
    return sum(stage_cycles.values()) / 1e9


def measure_videos(directory: Path, videos: Path, **options: Any) -> list[object]:
    spotter = Spotter(directory, threads=1, **options)
    return [
        *score_videos(spotter, videos).values(),
        estimate_gigacycles(spotter) / spotter.stats.video_seconds,
    ]


def measure_flight(directory: Path, **options: Any) -> list[object]:
    clip, spotter = generate_flight(60, 720, 11), Spotter(directory, threads=1, **options)
    words, seconds = measure_cpu_time(lambda: list(spotter.spot_video(clip.video)))
    scores = score_clip(words, clip, read_frame_times(clip))
    return [seconds, estimate_gigacycles(spotter), scores["edit_distance"], scores["recall"]]


def measure_scenes(directory: Path, data: Path, **options: Any) -> dict[str, Any]:
    spotter, scenes = Spotter(directory, threads=1, **options), read_dataset([data]).scenes
    seconds = sum(
        measure_cpu_time(lambda: spotter.spot(image))[1]  # noqa: B023
        for image in (scene.load_image() for scene in scenes)
    )
    return score_scenes(spotter, scenes, lambda _: None) | {"seconds": seconds / len(scenes)}


def read_report(directory: Path, task: str) -> dict[str, Any]:
    return json.loads((directory / "report.json").read_text())["models"][task]


@click.group(help=__doc__)
def main() -> None:
    cv2.setNumThreads(1)


@main.command()
@click.argument("videos", type=DIRECTORY)
def stages(videos: Path) -> None:
    """E²VTS Table 4, on VIDEOS with word lists."""
    host_bundle = build_bundle()

    def generate_rows() -> Iterator[list[object]]:
        for enabled_stages in ([], ["II", "III"], list(STAGES)):
            options = {option: name in enabled_stages for name, option in STAGES.items()}
            yield [", ".join(enabled_stages) or "none", *measure_videos(host_bundle, videos, **options)]

    print_table(["stages", *VIDEO_HEADINGS], generate_rows())


@main.command()
def compression() -> None:
    """E²VTS Table 5: pruning and quantization, on a generated flight."""
    choices = {
        "neither": (0, "none"),
        "quantized": (0, "int8"),
        "pruned": (0.7, "none"),
        "both": (0.7, "int8"),
    }
    rows = (
        [name, *measure_flight(build_bundle("--sparsity", s, "--quantize", q))]
        for name, (s, q) in choices.items()
    )
    print_table(["models", "CPU s", "Pi 4, G cycles", "edit distance", "recall"], rows)


@main.command()
@click.argument("scenes", type=DIRECTORY)
def size(scenes: Path) -> None:
    """E²VTS Table 1: edit distance against the detector's input size."""
    host_bundle, sizes = build_bundle(), (1200, 600, 300)
    columns = [measure_scenes(host_bundle, scenes, size=side) for side in sizes]
    rows = [
        [f"{title} {name}", *(column[key][name] for column in columns)]
        for title, key in (
            ("area a character", "edit_distance_by_area_per_character"),
            ("characters", "edit_distance_by_length"),
        )
        for name in columns[0][key]
    ]
    rows.append(["all words", *(column["edit_distance"] for column in columns)])
    rows.append(["CPU ms an image", *(1000 * column["seconds"] for column in columns)])
    print_table(["`--size`", *map(str, sizes)], rows)


@main.command()
@click.argument("scenes", type=DIRECTORY)
@click.option("--data", type=DIRECTORY, required=True, help="Training data, to fine-tune on.")
@click.option("--minutes", default=3.0)
def dct(scenes: Path, data: Path, minutes: float) -> None:
    """CE-Text Table 5: dropping the fraction alpha of DCT frequencies."""

    def generate_rows() -> Iterator[list[object]]:
        for alpha in ("off", 0.3, 0.4, 0.5, 0.6, "auto"):
            directory = build_bundle(
                "--detector",
                "ce-text",
                "--dct",
                alpha,
                "--data",
                data,
                "--recover",
                minutes,
                "--max-drop",
                100,
            )
            scores, megabytes = (
                measure_scenes(directory, scenes),
                read_report(directory, "detector")["steps"][-1]["bytes"] / 1e6,
            )
            yield [alpha, *scores["detection"].values(), 1000 * scores["seconds"], megabytes]

    print_table(["`--dct`", "precision", "recall", "F", "ms an image", "MB"], generate_rows())


@main.command()
@click.argument("data", type=DIRECTORY, nargs=-1, required=True)
@click.option("--detector", default="east")
def sparsity(data: tuple[Path, ...], detector: str) -> None:
    """Accuracy on directories of words and scenes, across the trained sparsities."""

    def generate_rows() -> Iterator[list[object]]:
        for fraction in (0, 0.3, 0.5, 0.6, 0.7):
            directory, cells = build_bundle("--sparsity", fraction, "--detector", detector), []
            for path in data:
                if words := read_dataset([path]).words:
                    cells.append(f"{score_words(Spotter(directory), words, lambda _: None)['accuracy']:.3f}")
                else:
                    scores = measure_scenes(directory, path)
                    cells.append(
                        f"{scores['detection']['f']:.3f} / {scores['spotting']['f']:.3f} / "
                        f"{1000 * scores['seconds']:.0f} ms"
                    )
            yield [fraction, *cells]

    print_table(["`--sparsity`", *(path.name for path in data)], generate_rows())


@main.command()
@click.argument("task", type=click.Choice(TASKS))
@click.argument("model")
@click.argument("examples", type=DIRECTORY)
@click.option("--sparsity", default=0.7)
@click.option("--minutes", type=float, multiple=True, default=(0, 20), help="Each value of --recover.")
@click.option("--data", type=DIRECTORY, multiple=True, help="Training data, to recover on.")
def recovery(
    task: Task,
    model: str,
    examples: Path,
    sparsity: float,
    minutes: tuple[float, ...],
    data: tuple[Path, ...],
) -> None:
    """Word accuracy or detection F on EXAMPLES, before and after MODEL is pruned and recovered.

    A pretrained MODEL is first reduced to its narrowest slice, which has nothing nested inside it.
    """
    dataset = read_dataset([examples])
    if not Path(model).is_file():
        pretrained = load_checkpoint(resolve_model_path(model))
        model = str(WORK_DIRECTORY / "ordinary.safetensors")
        save_checkpoint(
            Checkpoint(extract_slice(pretrained, max(pretrained.slices)), pretrained.spec), Path(model)
        )

    def measure_score(fraction: float, budget: float) -> float:
        options: dict[str, Any] = {task: model, f"{task}_sparsity": fraction}
        settings = BuildSettings(
            load_target("rpi4"), recover=budget, data=data, enforce_gate=False, **options
        )
        compiled = compile_models(settings, [task])[task].model
        if task == "detector":
            return compute_detection_f_score(create_detector(compiled).detect, dataset.scenes)
        recognizer = create_recognizer(compiled)
        return compute_word_accuracy(lambda crop: recognizer.read_crop(crop).text, dataset.words)

    runs = [(0.0, 0.0), *((sparsity, budget) for budget in minutes)]
    print_table(["sparsity", "`--recover`", "score"], ([*run, measure_score(*run)] for run in runs))


@main.command()
@click.argument("videos", type=DIRECTORY)
def effort(videos: Path) -> None:
    """Recall against cost, on VIDEOS with word lists."""
    host_bundle = build_bundle()
    rows = ([rate, *measure_videos(host_bundle, videos, look_rate=rate)] for rate in (0.5, 1, 2.5))
    print_table(["`--look-rate`", *VIDEO_HEADINGS], rows)


if __name__ == "__main__":
    main()
