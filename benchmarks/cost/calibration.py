"""Comparing the simulation with measurements on real boards.

The measured program, ncnn, is simulated on the same networks, so the ratio of the two times is what the
simulation leaves out: cache misses, mispredicted branches and errors of the pipeline model.
"""

import functools
import statistics
import subprocess
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from uv import find_uv_bin

from .simulator import CACHE_DIRECTORY, compute_cycles, open_cache, run_guest

_PUBLISHED = tomllib.loads((Path(__file__).parent / "published.toml").read_text())


class HeldOutResult(NamedTuple):
    """A measurement, and its prediction from the other networks on the fitted board with that core."""

    board: str
    network: str
    measured_ms: float
    slowdown: float
    predicted_ms: float


def fit_calibration(cpu: str, network_directory: Path) -> dict[str, Any]:
    """Return `CoreCost`'s `slowdown` and `parallel_speedup`. `network_directory` has the `.param` files.

    The range spans the worst held-out errors on any core, since one core has too few measurements.
    """
    (board,) = (board for board in _PUBLISHED["boards"].values() if board["cpu"] == cpu)
    typical = statistics.geometric_mean(_compute_slowdowns(board, network_directory).values())
    errors = [item.measured_ms / item.predicted_ms for item in predict_held_out(network_directory)]
    speedups = (one / four for one, four in zip(board["one_thread"], board["four_threads"], strict=True))
    return {
        "slowdown": [round(typical * error, 2) for error in (min(errors), 1, max(errors))],
        "parallel_speedup": round(statistics.geometric_mean(speedups), 2),
    }


def predict_held_out(network_directory: Path) -> Iterator[HeldOutResult]:
    """Yield a result for each measurement on one thread, except the `excluded_networks`."""
    fitted = {
        board["cpu"]: _compute_slowdowns(board, network_directory) for board in _PUBLISHED["boards"].values()
    }
    for name, board in (_PUBLISHED["boards"] | _PUBLISHED["held_out_boards"]).items():
        for network, slowdown in _compute_slowdowns(board, network_directory).items():
            others = [value for other, value in fitted[board["cpu"]].items() if other != network]
            measured_ms = board["one_thread"][_PUBLISHED["networks"].index(network)]
            predicted_ms = measured_ms / slowdown * statistics.geometric_mean(others)
            yield HeldOutResult(name, network, measured_ms, slowdown, predicted_ms)


def _compute_slowdowns(board: dict[str, Any], network_directory: Path) -> dict[str, float]:
    """Return the ratio of measured to simulated time, by network."""
    cycles = _simulate_networks(board["cpu"], network_directory)
    return {
        network: 1e3 * ms * board["clock_mhz"] / count
        for network, ms, count in zip(_PUBLISHED["networks"], board["one_thread"], cycles, strict=True)
        if network not in _PUBLISHED["excluded_networks"].get(board["cpu"], ())
    }


def _simulate_networks(cpu: str, network_directory: Path) -> list[float]:
    key = repr((cpu, _PUBLISHED["networks"], _PUBLISHED["ncnn_version"]))
    with open_cache("ncnn") as cycles:
        if key not in cycles:
            definitions = [str(network_directory / f"{name}.param") for name in _PUBLISHED["networks"]]
            runs = list(zip(definitions, _PUBLISHED["input_sides"], strict=True))
            _, sections = run_guest(cpu, [_install_ncnn()], "run_ncnn_models", [runs], os_release="bookworm")
            cycles[key] = compute_cycles(cpu, [sections[index + 1] for index in range(len(runs))])
    return list(cycles[key])


@functools.cache
def _install_ncnn() -> Path:
    directory = CACHE_DIRECTORY / "ncnn"
    command = [find_uv_bin(), "pip", "install", "--quiet", "--target", str(directory), "--no-deps"]
    command += ["--python-version", "3.11", "--python-platform", "aarch64-manylinux_2_36"]
    subprocess.run([*command, "--only-binary", ":all:", f"ncnn=={_PUBLISHED['ncnn_version']}"], check=True)
    return directory
