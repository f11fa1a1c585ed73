"""Resolving `--backend auto` and `--max-latency` from estimated costs, before any pass runs."""

import bisect
import functools
import itertools
import logging
import math
from collections.abc import Mapping
from dataclasses import replace

from e2vts.runtime.backends import BACKENDS
from e2vts.runtime.cost.estimator import BoardEstimator
from e2vts.runtime.errors import E2vtsError
from e2vts.targets.costs import create_estimator, load_core_tables

from ..graph.layers import iter_layers
from ..passes.pruning import build_pruned_template
from ..passes.quantization import MIN_INT8_INPUT_FRACTION
from ..pipeline.cache import Cache, compute_code_key, compute_key
from ..pipeline.model import GraphModel, Task, TorchModel
from ..pipeline.source import SourceModel
from ..pipeline.stages import lower_model
from ..quantization.calibration import calibrate_activation_ranges
from ..quantization.plan import QuantizationPlan, QuantizedWeights
from ..quantization.propagation import (
    compute_activation_params,
    compute_int8_input_fraction,
    find_range_sources,
)
from ..settings import BuildSettings
from .networks import NetworkWork

logger = logging.getLogger("e2vts")

DEFAULT_BACKEND = "onnx"
"""It accepts every operator, and so is also the choice for a target without a cost table."""

_CALLS_PER_DETECTION = {"detector": 1, "recognizer": 2}  # Typical of video, in which a word is read rarely.
_OTHER_BACKEND_PENALTY = 1.1  # Another backend must win by more than the estimates' error.
_SECOND_LIBRARY_PENALTY = 1.1  # A second library also costs about 20 MB of memory, and time at startup.
_MIN_MEMORY_MB_FOR_TWO_LIBRARIES = 1024
_SPARSITIES = [index / 20 for index in range(20)]


def plan_build(
    settings: BuildSettings, sources: Mapping[Task, SourceModel], exceeded_sparsity: float = -1
) -> dict[Task, BuildSettings]:
    """Return the settings of each task's passes, with a concrete backend and sparsity.

    Under `max_latency`, the detector's sparsity is above `exceeded_sparsity`, which proved too slow.
    """
    estimator = create_estimator(settings.target)
    if settings.max_latency is not None and settings.detector_sparsity is not None:
        raise E2vtsError("--max-latency chooses the detector's sparsity, so omit --detector-sparsity")
    if estimator is None and settings.max_latency is not None:
        raise E2vtsError(
            f"--max-latency needs a target with a cost table ({', '.join(load_core_tables())}); "
            f"{settings.target.name} has a {settings.target.cpu}"
        )
    if estimator is None or (settings.backend != "auto" and settings.max_latency is None):
        backend = DEFAULT_BACKEND if settings.backend == "auto" else settings.backend
        return dict.fromkeys(sources, replace(settings, backend=backend))
    planned = dict.fromkeys(sources, settings)
    limit = math.inf
    if settings.max_latency is not None:
        limit = settings.max_latency
        sparsity = _find_min_sparsity(settings, sources["detector"], estimator, limit, exceeded_sparsity)
        planned["detector"] = replace(settings, detector_sparsity=sparsity)
        logger.info("detector: sparsity %g is the least that fits --max-latency", sparsity)
    latencies = {task: _estimate_latencies(sources[task], planned[task], estimator) for task in sources}
    latencies["detector"] = {name: ms for name, ms in latencies["detector"].items() if ms <= limit}
    backends = choose_backends(latencies, settings.target.memory_mb)
    for task, backend in backends.items():
        choices = ", ".join(f"{name} {ms:.3g} ms" for name, ms in latencies[task].items())
        logger.info("%s: backend %s (estimates: %s)", task, backend, choices)
    return {task: replace(planned[task], backend=backend) for task, backend in backends.items()}


def choose_backends(latencies: Mapping[Task, Mapping[str, float]], memory_mb: int) -> dict[Task, str]:
    """Return the fastest backend for each task, given its latency on each backend that can run it."""

    def compute_cost(backends: Mapping[Task, str]) -> tuple[bool, float]:
        libraries = set(backends.values())
        cost = sum(_CALLS_PER_DETECTION[task] * latencies[task][name] for task, name in backends.items())
        if len(libraries) > 1:
            return (
                memory_mb < _MIN_MEMORY_MB_FOR_TWO_LIBRARIES,
                cost * _OTHER_BACKEND_PENALTY * _SECOND_LIBRARY_PENALTY,
            )
        return False, cost * (1 if libraries == {DEFAULT_BACKEND} else _OTHER_BACKEND_PENALTY)

    candidates = (
        dict(zip(latencies, names, strict=True)) for names in itertools.product(*latencies.values())
    )
    return min(candidates, key=compute_cost)


def build_stand_in(model: TorchModel | GraphModel, sparsity: float, quantize: str) -> GraphModel:
    """Return a model with the shapes and precisions that the passes would give `model`, but no accuracy."""
    model = build_pruned_template(model, sparsity)
    if quantize == "none":
        return model
    graph = model.graph
    weights = {layer.name: QuantizedWeights.from_float(layer.weights, 8) for layer in iter_layers(graph)}
    if quantize == "dynamic" or compute_int8_input_fraction(graph) < MIN_INT8_INPUT_FRACTION:
        return replace(model, plan=QuantizationPlan(weights))
    sources = find_range_sources(graph)
    ranges = calibrate_activation_ranges(graph, set(sources.values()), [model.make_example_input()])
    return replace(model, plan=QuantizationPlan(weights, compute_activation_params(graph, sources, ranges)))


def _find_min_sparsity(
    settings: BuildSettings,
    source: SourceModel,
    estimator: BoardEstimator,
    limit: float,
    exceeded_sparsity: float,
) -> float:
    """Return the least of `_SPARSITIES` at which a detection takes at most `limit` milliseconds."""
    # Filters beyond the widest nested slice are untrained.
    min_trained_sparsity = min(source.trained_sparsities, default=0)
    candidates = [value for value in _SPARSITIES if value >= min_trained_sparsity]

    @functools.cache
    def estimate_latency(sparsity: float) -> float:
        return min(
            _estimate_latencies(source, replace(settings, detector_sparsity=sparsity), estimator).values()
        )

    index = bisect.bisect_left(
        candidates, True, key=lambda value: value > exceeded_sparsity and estimate_latency(value) <= limit
    )
    if index < len(candidates):
        return candidates[index]
    sparsity = candidates[-1]
    remedies = ["a lighter --detector", "a faster --target"]
    remedies += ["--quantize int8"] * (settings.quantize != "int8") + ["--backend auto"] * (
        settings.backend != "auto"
    )
    if estimate_latency(sparsity) > limit:
        remedies.insert(0, f"--max-latency {math.ceil(estimate_latency(sparsity))} or more")
    raise E2vtsError(
        f"no sparsity meets --max-latency {limit:g} on {settings.target.name}: "
        f"at {sparsity:g}, the highest, a detection takes an estimated {estimate_latency(sparsity):.1f} ms; "
        f"use {', '.join(remedies[:-1])} or {remedies[-1]}"
    )


def _estimate_latencies(
    source: SourceModel, settings: BuildSettings, estimator: BoardEstimator
) -> dict[str, float]:
    """Return the milliseconds of the large example input, on each permitted backend that can run it."""
    cache = Cache("steps")
    is_pruned = not source.is_onnx or settings.has_own_sparsity(source.task)
    sparsity = settings.get_sparsity(source.task) if is_pruned else 0
    configuration = sparsity, settings.quantize, settings.backend
    key = compute_key(
        compute_code_key(),
        "plan",
        source.task,
        source.digest,
        source.companion_digests,
        source.alphabet,
        configuration,
    )
    cycles: dict[str, dict[str, float]] | None = cache.load(key)
    if cycles is None:
        model = build_stand_in(source.model, sparsity, settings.quantize)
        work = NetworkWork(model)
        backends = (
            [name for name in BACKENDS if _can_lower(model, name)]
            if settings.backend == "auto"
            else [settings.backend]
        )
        cycles = {backend: work.compute_cycles(backend) for backend in backends}
        cache.store(key, cycles)
    return {
        backend: estimator.estimate_ms(by_core[estimator.target.cpu]) for backend, by_core in cycles.items()
    }


def _can_lower(model: GraphModel, backend: str) -> bool:
    try:
        return backend == DEFAULT_BACKEND or bool(lower_model(model, backend))
    except E2vtsError:
        return False
