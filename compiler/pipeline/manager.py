"""Running the passes on each model, under the accuracy gate, resuming from the cache."""

import contextlib
import functools
import itertools
import logging
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace

from e2vts.targets.costs import create_estimator

from ..cost.networks import NetworkWork
from ..cost.planning import plan_build
from ..graph.layers import count_macs, count_parameters
from ..passes import create_passes
from ..passes.base import Pass
from ..passes.lowering import LoweringPass
from ..report.samples import render_samples, select_sample_images
from ..settings import BuildSettings
from ..threads import get_thread_count
from .cache import Cache, compute_code_key, compute_key
from .context import PassContext
from .datasets import BuildDatasets, DatasetConfig
from .evaluator import AccuracyEvaluator
from .gate import check_gate, check_source, check_test_score
from .inference import create_detector, create_recognizer, measure_latency_ms
from .model import TASKS, AnyModel, GraphModel, LoweredModel, Task
from .results import CompilationResult, EvaluationReport, PassMetrics, Report, SkippedPass
from .source import SourceModel
from .stages import ensure_lowered, export_model, lower_model

logger = logging.getLogger("e2vts")

# Seconds. A scoring thread retakes the GIL many times a word, and waits this long each time if a pass is
# running Python code. The default is 5 ms.
_SWITCH_INTERVAL = 2e-4


def compile_models(
    settings: BuildSettings,
    tasks: Collection[Task] = TASKS,
    before_passes: Callable[[], object] | None = None,
) -> dict[Task, CompilationResult]:
    """Compile the model of each of `tasks`. Raise `E2vtsError` if one is invalid or fails the gate.

    `before_passes` is called once the sources have been checked, before the slow work starts.
    """
    sources: dict[Task, SourceModel] = {
        "detector": SourceModel("detector", settings.detector),
        "recognizer": SourceModel("recognizer", settings.recognizer, settings.alphabet),
    }
    planned = plan_build(settings, sources)
    results = _run_managers(_create_managers(settings, planned, sources, tasks), before_passes)
    # The plan cannot foresee the early exit, or the layers that quantization leaves in float.
    while "detector" in results and _exceeds_max_latency(results["detector"], settings):
        logger.info("detector: the result exceeds --max-latency, so a higher sparsity is tried")
        planned = plan_build(
            settings, sources, exceeded_sparsity=planned["detector"].get_sparsity("detector")
        )
        results = _run_managers(_create_managers(settings, planned, sources, tasks), None)
    return results


def _exceeds_max_latency(result: CompilationResult, settings: BuildSettings) -> bool:
    estimator = create_estimator(settings.target)
    if settings.max_latency is None or estimator is None:
        return False
    return (
        round(estimator.estimate_ms(result.metrics[-1].cycles[settings.target.cpu]), 2) > settings.max_latency
    )


def _run_managers(
    managers: Mapping[Task, PassManager], before_passes: Callable[[], object] | None
) -> dict[Task, CompilationResult]:
    for manager in managers.values():  # An invalid second model must fail before the first is compiled.
        manager.validate_source()
    if before_passes:
        before_passes()
    with ThreadPoolExecutor(1) as executor, contextlib.ExitStack() as cleanup:
        cleanup.callback(export_model.cache_clear)
        cleanup.callback(lower_model.cache_clear)
        # Much of a pass runs on one core, so the others score the second source model meanwhile.
        if get_thread_count() > 1:
            cleanup.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_INTERVAL)
            for manager in list(managers.values())[1:]:
                manager.prefetch_source_score(executor, cleanup)
        return {task: manager.run() for task, manager in managers.items()}


def create_datasets(settings: BuildSettings, sources: Mapping[Task, SourceModel]) -> BuildDatasets:
    """Return a build's datasets, in which `sources` label any unlabeled data."""
    return BuildDatasets(
        DatasetConfig(settings.data, settings.test_words, settings.seed),
        functools.cache(
            lambda: create_detector(sources["detector"].model, settings.size, get_thread_count())
        ),
        functools.cache(lambda: create_recognizer(sources["recognizer"].model)),
    )


def _create_managers(
    settings: BuildSettings,
    planned: Mapping[Task, BuildSettings],
    sources: Mapping[Task, SourceModel],
    tasks: Collection[Task],
) -> dict[Task, PassManager]:
    detector = sources["detector"]
    recognizer = sources["recognizer"]
    datasets = create_datasets(settings, sources)
    data_key = datasets.compute_data_key()
    source_digests = [(source.digest, source.companion_digests) for source in (detector, recognizer)]
    managers = {}
    for source in (detector, recognizer):
        if source.task not in tasks:
            continue
        input_key = compute_key(
            compute_code_key(),
            (source.digest, source.companion_digests, source.path.name, source.alphabet),
            settings.size if source is detector else None,
            (data_key, settings.test_words, settings.seed),
            # Both source models label unlabeled data, so with --data each depends on the other.
            (source_digests, settings.alphabet, settings.size) if settings.data else None,
        )
        managers[source.task] = PassManager(
            create_passes(planned[source.task], source.task),
            PassContext(source, datasets, AccuracyEvaluator(source, datasets, settings.size, input_key)),
            input_key,
            max_drop=settings.max_drop if settings.is_gated else None,
        )
    return managers


@dataclass(frozen=True)
class _State:
    """A model part-way through the passes, with what has been recorded about it."""

    model: AnyModel
    steps: list[PassMetrics | SkippedPass]
    reports: list[Report]


class PassManager:
    """Runs a sequence of passes on one source model, and measures the model after each."""

    def __init__(
        self, passes: Sequence[Pass], context: PassContext, input_key: str, max_drop: float | None
    ) -> None:
        """`input_key` identifies the code and `context`. A `max_drop` of None disables the gate."""
        self._passes = passes
        self._context = context
        self._max_drop = max_drop
        self._task = context.source.task
        self._backend = next(item.backend for item in passes if isinstance(item, LoweringPass))
        self._cache = Cache("steps")
        # A pass is a frozen dataclass, so its repr holds its whole configuration.
        self._pass_keys = list(itertools.accumulate(passes, compute_key, initial=input_key))[1:]
        self._result_key = compute_key(self._pass_keys[-1], "result", max_drop)
        self._last_work: NetworkWork | None = None
        self._last_measurement: tuple[LoweredModel, PassMetrics] | None = None

    def validate_source(self) -> None:
        """Raise `E2vtsError` if the source model cannot be loaded or, under the gate, does not work."""
        if self._result_key not in self._cache:
            logger.info("%s: checking %s", self._task, self._context.source.name)
            _ = self._context.source.model
        if self._max_drop is not None:
            check_source(self._context)

    def prefetch_source_score(self, executor: Executor, cleanup: contextlib.ExitStack) -> None:
        """Start scoring the source on all threads but one. Leaving `cleanup` cancels that."""
        if self._result_key not in self._cache:
            cleanup.callback(self._context.evaluator.cancel_prefetch)
            self._context.evaluator.prefetch_source_score(executor, get_thread_count() - 1)

    def run(self) -> CompilationResult:
        result: CompilationResult | None = self._cache.load(self._result_key)
        if result is None:
            result = self._build_result(self._run_passes())
            self._cache.store(self._result_key, result)
        else:
            logger.info("%s: all passes are cached", self._task)
            self._check_gate(self._passes, result.steps)
        if self._max_drop is not None:
            check_test_score(result.get_report(EvaluationReport), self._max_drop, self._context)
        return result

    def _run_passes(self) -> _State:
        finished_count, state = self._load_latest_state()
        self._check_gate(self._passes[:finished_count], state.steps)
        for compiler_pass, key in list(zip(self._passes, self._pass_keys, strict=True))[finished_count:]:
            previous_model = state.model
            state = self._run_pass(compiler_pass, state)
            if compiler_pass.is_cached and state.model is not previous_model:
                self._cache.store(key, state)
            self._check_gate([compiler_pass], state.steps)
        return state

    def _load_latest_state(self) -> tuple[int, _State]:
        """Return the number of passes that the cache covers, and the state after them."""
        for index in reversed(range(len(self._passes))):
            if state := self._cache.load(self._pass_keys[index]):
                logger.info("%s: the passes up to %s are cached", self._task, self._passes[index].name)
                return index + 1, state
        source = self._context.source
        logger.info("%s: measuring %s", self._task, source.name)
        metrics = self._measure_model(
            "source", export_model(source.model), self._context.evaluator.source_model
        )
        return 0, _State(source.model, [metrics], [source.build_report()])

    def _run_pass(self, compiler_pass: Pass, state: _State) -> _State:
        name = compiler_pass.name
        if isinstance(state.model, compiler_pass.input_type):
            logger.info("%s: %s", self._task, name)
            try:
                result = compiler_pass.run(state.model, self._context)
            except Exception as error:
                error.add_note(f"in {compiler_pass!r}, after {[step.step for step in state.steps]}")
                raise
        else:
            return state
        if result.skip_reason:
            logger.info("%s: %s skipped: %s", self._task, name, result.skip_reason)
            return _State(state.model, [*state.steps, SkippedPass(name, result.skip_reason)], state.reports)
        if isinstance(result.model, LoweredModel):
            assert isinstance(state.model, GraphModel)
            metrics = self._measure_model(name, state.model, result.model)
        else:
            graph_model = export_model(result.model)
            metrics = self._measure_model(name, graph_model, ensure_lowered(graph_model))
        reports = [*state.reports, result.report] if result.report else state.reports
        return _State(result.model, [*state.steps, metrics], reports)

    def _measure_model(self, step: str, model: GraphModel, lowered: LoweredModel) -> PassMetrics:
        if self._last_measurement and self._last_measurement[0] == lowered:
            return replace(self._last_measurement[1], step=step)
        evaluator = self._context.evaluator
        score = evaluator.measure_score(lowered, evaluator.validation_set)
        self._last_work = work = NetworkWork(model)
        metrics = PassMetrics(
            step=step,
            parameters=count_parameters(model.graph),
            macs=count_macs(model.graph, work.shapes),
            bytes=sum(map(len, lowered.files)),
            points=round(score.points, 2),
            interval=score.interval,
            host_ms=round(measure_latency_ms(lowered), 2),
            cycles=work.compute_cycles(self._backend),
        )
        self._last_measurement = lowered, metrics
        return metrics

    def _check_gate(self, passes: Sequence[Pass], steps: Sequence[PassMetrics | SkippedPass]) -> None:
        if self._max_drop is not None:
            for compiler_pass in passes:
                check_gate(compiler_pass, steps, self._max_drop, self._context)

    def _build_result(self, state: _State) -> CompilationResult:
        assert isinstance(state.model, LoweredModel) and self._last_work
        evaluator = self._context.evaluator
        logger.info("%s: scoring on the test set", self._task)
        test_set = evaluator.test_set
        test_score = evaluator.measure_score(state.model, test_set)
        source_test_points = None
        if self._max_drop is not None and evaluator.source_score - test_score.points > self._max_drop:
            source_test_points = round(evaluator.measure_score(evaluator.source_model, test_set).points, 2)
        report = EvaluationReport(
            metric=evaluator.validation_set.metric,
            validation_data=evaluator.validation_set.description,
            test_metric=test_set.metric,
            test_data=test_set.description,
            test_points=round(test_score.points, 2),
            test_interval=test_score.interval,
            source_test_points=source_test_points,
        )
        images = select_sample_images(evaluator.validation_set)
        samples = render_samples(state.model, evaluator, images)
        return CompilationResult(
            state.model,
            state.steps,
            [*state.reports, report],
            samples,
            images,
            self._last_work.build_model_cost(self._backend),
            self._last_work.list_layer_costs(self._backend),
        )
