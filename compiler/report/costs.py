"""The estimated time and energy on the target, as the build's reports show them."""

from dataclasses import asdict
from typing import Any

from e2vts.runtime.bundle.manifest import TargetProfile
from e2vts.targets.costs import create_estimator

from ..pipeline.results import CompilationResult, PassMetrics, SkippedPass

_LISTED_LAYER_COUNT = 8


def describe_step(step: PassMetrics | SkippedPass, target: TargetProfile) -> dict[str, Any]:
    """Return the JSON form of `step`. Its `cycles`, `target_ms` and `target_mj` are those of `target`."""
    fields = asdict(step)
    return fields | _describe_cycles(step.cycles, target) if isinstance(step, PassMetrics) else fields


def describe_costliest_layers(result: CompilationResult, target: TargetProfile) -> list[dict[str, Any]]:
    """Return the JSON form of the compiled model's costliest layers; none if `target` has no cost table."""
    if create_estimator(target) is None:
        return []
    layers = sorted(result.layer_costs, key=lambda layer: -layer.cycles[target.cpu])
    total = result.metrics[-1].cycles[target.cpu]
    return [
        asdict(layer)
        | _describe_cycles(layer.cycles, target)
        | {"share": round(layer.cycles[target.cpu] / total, 3)}
        for layer in layers[:_LISTED_LAYER_COUNT]
    ]


def _describe_cycles(cycles: dict[str, float], target: TargetProfile) -> dict[str, Any]:
    """Return the time on one core, and the energy above idle power. All are None without a cost table."""
    estimator = create_estimator(target)
    if estimator is None:
        return dict.fromkeys(("cycles", "target_ms", "target_mj"))
    milliseconds = estimator.estimate_ms(cycles[target.cpu])
    return {
        "cycles": cycles[target.cpu],
        "target_ms": round(milliseconds, 2),
        "target_mj": round(1000 * estimator.estimate_joules(milliseconds / 1000), 2),
    }
