"""Comparing the tables with whole simulations of networks and clips that they were not fitted on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from e2vts.compiler.cost.networks import NetworkWork
from e2vts.compiler.cost.planning import build_stand_in
from e2vts.compiler.cost.profiling import count_workload, estimate_target, select_estimators
from e2vts.compiler.pipeline.model import Task
from e2vts.compiler.pipeline.source import SourceModel
from e2vts.compiler.pipeline.stages import lower_model
from e2vts.runtime import Spotter
from e2vts.runtime.backends import BACKENDS
from e2vts.runtime.errors import E2vtsError

from .simulator import ModelRun, compute_cycles, simulate_models
from .stages import trace_inputs

_SPARSITY = 0.7


def generate_network_rows(cpus: Sequence[str], sources: Sequence[tuple[Task, str]]) -> Iterator[list[object]]:
    """Yield a core, a network, a backend, millions of simulated and estimated cycles, and the error."""
    cases = []
    for task, name in sources:
        source = SourceModel(task, name)
        model = build_stand_in(source.model, 0 if source.is_onnx else _SPARSITY, "int8")
        work = NetworkWork(model)
        for backend in BACKENDS:
            try:
                files = lower_model(model, backend).files
            except E2vtsError:
                continue
            run = ModelRun(backend, files, {"image": model.make_example_input(large=True)})
            cases.append((source.path.stem, run, work.compute_cycles(backend)))
    for cpu in cpus:
        simulated = simulate_models(cpu, [run for _, run, _ in cases])
        for (name, run, estimates), cycles in zip(cases, simulated, strict=True):
            yield [cpu, name, run.backend, *_compare_cycles(cycles, estimates[cpu])]


def generate_clip_rows(bundle_directory: Path, clips: Sequence[Path]) -> Iterator[list[object]]:
    """Yield a clip, a stage or "total", millions of simulated and estimated cycles, and the error."""
    bundle = Spotter(bundle_directory).bundle
    (estimator,) = select_estimators(bundle, [])
    cpu = estimator.target.cpu
    traces = trace_inputs(cpu, bundle_directory, clips, emulates_networks=True)
    for clip, trace in zip(clips, traces, strict=True):
        workload = count_workload(Spotter(bundle_directory, threads=1), [str(clip)])
        estimate = estimate_target(workload, bundle.manifest.model_costs, estimator)
        sections = trace.blocks | {"total": sum(trace.blocks.values(), Counter[str]())}
        estimates = estimate.stages | {"total": estimate.cycles}
        for stage, cycles in zip(sections, compute_cycles(cpu, list(sections.values())), strict=True):
            yield [clip.name, stage, *_compare_cycles(cycles, estimates.get(stage, 0))]


def _compare_cycles(simulated: float, estimated: float) -> list[str]:
    return [f"{simulated / 1e6:,.1f}", f"{estimated / 1e6:,.1f}", f"{estimated / simulated - 1:+.0%}"]
