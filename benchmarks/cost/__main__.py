"""Fit and check the cost tables. Needs qemu-user 7, mmdebstrap, llvm-19 and a C compiler."""

import json
from pathlib import Path

import click

from e2vts.compiler.pipeline.model import Task
from e2vts.runtime.backends import BACKENDS
from e2vts.targets.costs import TABLE_DIRECTORY

from ..common import print_table
from .calibration import fit_calibration, predict_held_out
from .operators import fit_operator_cycles
from .peers import generate_peer_rows
from .simulator import BOARDS
from .stages import fit_stage_cycles, trace_generated_inputs
from .validation import generate_clip_rows, generate_network_rows

_PATH = click.Path(exists=True, path_type=Path)
_COMPARISON_HEADINGS = ("simulated, M cycles", "estimated, M cycles", "error")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("fit")
@click.argument("bundle", type=_PATH)
@click.argument("ncnn_models", type=_PATH)
def fit_tables(bundle: Path, ncnn_models: Path) -> None:
    """Rewrite the tables. BUNDLE is any default build, and NCNN_MODELS is ncnn's benchmark/models."""
    traces = trace_generated_inputs(bundle)
    for cpu in BOARDS:
        table = fit_calibration(cpu, ncnn_models) | {"stages": fit_stage_cycles(cpu, traces), "operators": {}}
        for backend in BACKENDS:
            table["operators"][backend], error = fit_operator_cycles(cpu, backend)
            click.echo(f"{cpu}, {backend}: the operators' median error is {error:.1%}")
        (TABLE_DIRECTORY / f"{cpu}.json").write_text(json.dumps(table, indent=1) + "\n")
    headings = ("board", "network", "measured ms", "measured / simulated", "held-out estimate, ms", "error")
    results = predict_held_out(ncnn_models)
    print_table(headings, ([*item, f"{item.predicted_ms / item.measured_ms - 1:+.0%}"] for item in results))


@main.command("networks")
@click.option("--cpu", "cpus", multiple=True, type=click.Choice(list(BOARDS)), default=list(BOARDS))
@click.option("--detector", "detectors", multiple=True, help="A model's name or file.")
@click.option("--recognizer", "recognizers", multiple=True, help="A model's name or file.")
def check_networks(cpus: tuple[str, ...], detectors: tuple[str, ...], recognizers: tuple[str, ...]) -> None:
    """Compare the estimates for whole networks, as a default build compresses them, with their simulation."""
    sources: list[tuple[Task, str]] = [("detector", name) for name in detectors]
    sources += [("recognizer", name) for name in recognizers]
    print_table(("core", "network", "backend", *_COMPARISON_HEADINGS), generate_network_rows(cpus, sources))


@main.command("clips")
@click.argument("bundle", type=_PATH)
@click.argument("clips", nargs=-1, required=True, type=_PATH)
def check_clips(bundle: Path, clips: tuple[Path, ...]) -> None:
    """Compare the cycles of `e2vts profile` with a whole simulation on the bundle's board."""
    print_table(("input", "stage", *_COMPARISON_HEADINGS), generate_clip_rows(bundle, clips))


@main.command("peers")
@click.argument("bundle", type=_PATH)
@click.argument("clips", nargs=-1, required=True, type=_PATH)
def compare_peers(bundle: Path, clips: tuple[Path, ...]) -> None:
    """Estimate the cost of CLIPS on the bundle's board, beside that of RapidOCR's networks. Needs no qemu."""
    headings = ("system", "G cycles", "cores in real time", "J a second of video", "of which above idle")
    print_table(
        (*headings, "640×384 detection, ms", "word, ms", "verdict"), generate_peer_rows(bundle, clips)
    )


if __name__ == "__main__":
    main()
