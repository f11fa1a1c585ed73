"""The cost tables that a bundle's manifest carries. Field names are its keys."""

from collections.abc import Mapping
from dataclasses import dataclass

UnitCycles = dict[str, float]
"""The simulated cycles of one of each unit of work, by its key in `PipelineStats.work`."""


@dataclass(frozen=True)
class CoreCost:
    """What one kind of core spends outside the networks, and how real boards compare with its simulation."""

    part: str
    """The core's `CPU part` in /proc/cpuinfo."""
    stages: dict[str, UnitCycles]
    """By stage name."""
    slowdown: list[float]
    """The low, typical and high ratio of real to simulated time, from published measurements."""
    parallel_speedup: float
    """The typical speed of four threads relative to one, in published measurements."""


@dataclass(frozen=True)
class ModelCost:
    """A compiled network's needs, with the backend that it was lowered for."""

    cycles: dict[str, UnitCycles]
    """By LLVM's name for the core."""
    weight_bytes: int
    activation_bytes_per_pixel: float
    """The peak size of the live tensors, for each pixel of the input."""


def compute_total_cycles(unit_cycles: Mapping[str, float], work: Mapping[str, float]) -> float:
    """Return the cycles of `work`. A unit that is not in `unit_cycles` costs nothing."""
    return sum(cycles * work.get(unit, 0) for unit, cycles in unit_cycles.items())
