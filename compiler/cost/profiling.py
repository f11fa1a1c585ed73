"""Running footage on the host, and estimating from the counted work whether a board keeps up with it."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from e2vts.runtime.bundle.directory import BundleDirectory
from e2vts.runtime.cost.estimator import BoardEstimator, Range, estimate_memory_mb
from e2vts.runtime.cost.tables import ModelCost
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.inputs import spot_input
from e2vts.runtime.io.media import is_still
from e2vts.runtime.spotter import Spotter
from e2vts.targets.costs import create_estimator, load_core_tables
from e2vts.targets.profiles import list_board_names, load_target

logger = logging.getLogger("e2vts")

type Verdict = Literal["keeps up", "may keep up", "too slow", "out of memory", "no video"]

_SYSTEM_MEMORY_MB = 150  # Nominal: the kernel, the GPU's share and the services of Raspberry Pi OS Lite.
# Factors on `look_rate` and `sample_rate`, and a limit on `size`, in the order tried.
_REDUCTIONS = ((0.5, 1, None), (0.5, 1, 960), (0.2, 0.5, 640))
_MIN_RATE = 0.01  # The lower limit of both rates in `Options`.


@dataclass
class Workload:
    """What the pipeline did for some inputs."""

    video_work: Counter[str] = field(default_factory=Counter)
    image_work: Counter[str] = field(default_factory=Counter)
    peak_work: Counter[str] = field(default_factory=Counter)
    video_seconds: float = 0.0
    image_count: int = 0
    word_count: int = 0


@dataclass(frozen=True)
class TargetEstimate:
    """Field names are keys of the JSON of `profile`. Rates are None without video."""

    target: str
    description: str
    cycles: int
    """The simulated total for all inputs, before calibration."""
    stages: dict[str, int]
    core_seconds: Range
    """The time for all inputs on one core."""
    cores: Range | None
    """The cores that the videos need in real time."""
    core_count: int
    usable_cores: float
    """What `core_count` threads typically achieve, since they share the memory bus."""
    watts: Range | None
    joules_per_video_second: Range | None
    """Including idle power. Equal to `watts` unless the board is slower than real time."""
    peak_memory_mb: int
    usable_memory_mb: int
    verdict: Verdict


@dataclass(frozen=True)
class Alternative:
    """The result of running the same inputs with cheaper `options`."""

    options: str
    words: int
    cores: Range | None
    verdict: Verdict


@dataclass(frozen=True)
class Profile:
    workload: Workload
    estimates: list[TargetEstimate]
    alternatives: dict[str, list[Alternative]]
    """By target name. They end with the first that keeps up."""
    sufficient_boards: list[str]
    """The shipped boards that keep up, with the given options."""


def select_estimators(bundle: BundleDirectory, target_names: Sequence[str]) -> list[BoardEstimator]:
    """Resolve `--target`. The default is the bundle's target, or all boards if that has no cost table."""
    if not bundle.manifest.model_costs:
        raise E2vtsError(f"{bundle.path} was built by a release without cost estimates; build it again")
    if not target_names and (estimator := create_estimator(bundle.manifest.target)):
        return [estimator]
    names = [
        item for name in target_names or ["all"] for item in (list_board_names() if name == "all" else [name])
    ]
    estimators = []
    for target in map(load_target, dict.fromkeys(names)):
        if (estimator := create_estimator(target)) is None:
            raise E2vtsError(
                f"--target {target.name}: {target.cpu} has no cost table; "
                f"only {', '.join(load_core_tables())} have one"
            )
        estimators.append(estimator)
    return estimators


def profile_inputs(
    create_spotter: Callable[..., Spotter],
    locations: Sequence[str],
    estimators: Sequence[BoardEstimator],
    thread_count: int | None,
) -> Profile:
    """Estimate for each of `estimators`, with `thread_count` threads, and try cheaper options where needed.

    `create_spotter` takes fields of `Options`, which override the user's.
    """
    spotter = create_spotter()
    models = spotter.bundle.manifest.model_costs
    workload = count_workload(spotter, locations)
    estimates = [estimate_target(workload, models, estimator, thread_count) for estimator in estimators]
    alternatives: dict[str, list[Alternative]] = {estimate.target: [] for estimate in estimates}
    pending = [
        estimator
        for estimator, estimate in zip(estimators, estimates, strict=True)
        if estimate.verdict not in ("keeps up", "no video") and not is_bound_by_decoding(estimate)
    ]
    for options in _generate_reductions(spotter):
        if not pending:
            break
        flags = " ".join(f"--{name.replace('_', '-')} {value:g}" for name, value in options.items())
        logger.info("trying %s", flags)
        reduced = count_workload(create_spotter(**options), locations)
        for estimator in list(pending):
            estimate = estimate_target(reduced, models, estimator, thread_count)
            alternatives[estimate.target].append(
                Alternative(flags, reduced.word_count, estimate.cores, estimate.verdict)
            )
            if estimate.verdict in ("keeps up", "no video"):
                pending.remove(estimator)
    boards = (
        estimate_target(workload, models, item, thread_count)
        for item in select_estimators(spotter.bundle, ["all"])
    )
    return Profile(
        workload, estimates, alternatives, [board.target for board in boards if board.verdict == "keeps up"]
    )


def count_workload(spotter: Spotter, locations: Sequence[str]) -> Workload:
    """Read `locations` with a `spotter` that has read nothing yet."""
    stats = spotter.stats
    workload = Workload(peak_work=stats.peak_work)
    for location in locations:
        stats.work.clear()
        workload.word_count += sum(1 for _ in spot_input(spotter, location))
        is_image = is_still(location)
        workload.image_count += is_image
        (workload.image_work if is_image else workload.video_work).update(stats.work)
    workload.video_seconds = stats.video_seconds
    return workload


def estimate_target(
    workload: Workload,
    models: Mapping[str, ModelCost],
    estimator: BoardEstimator,
    thread_count: int | None = None,
) -> TargetEstimate:
    """Return the estimate for `workload` on the estimator's target, with `thread_count` threads."""
    target = estimator.target
    stages = estimator.compute_stage_cycles(workload.video_work + workload.image_work, models)
    usable_cores = estimator.compute_usable_cores(thread_count)
    core_count = min(thread_count or target.threads, target.threads)
    cores = watts = joules = None
    verdict: Verdict = "no video"
    if workload.video_seconds:
        video_cycles = sum(estimator.compute_stage_cycles(workload.video_work, models).values())
        cores = estimator.estimate_core_seconds(video_cycles / workload.video_seconds)
        durations = [estimator.estimate_duration(count, 1, thread_count) for count in cores]
        joules = Range(*map(estimator.estimate_joules, cores, durations, strict=True))
        watts = Range(*(energy / duration for energy, duration in zip(joules, durations, strict=True)))
        verdict = (
            "keeps up"
            if cores.high <= usable_cores
            else "may keep up"
            if cores.low <= core_count
            else "too slow"
        )
    peak_memory_mb = round(estimate_memory_mb(models, workload.peak_work))
    usable_memory_mb = target.memory_mb - _SYSTEM_MEMORY_MB
    return TargetEstimate(
        target=target.name,
        description=target.description or target.name,
        cycles=sum(map(round, stages.values())),
        stages={stage: round(cycles) for stage, cycles in stages.items()},
        core_seconds=estimator.estimate_core_seconds(sum(stages.values())),
        cores=cores,
        core_count=core_count,
        usable_cores=usable_cores,
        watts=watts,
        joules_per_video_second=joules,
        peak_memory_mb=peak_memory_mb,
        usable_memory_mb=usable_memory_mb,
        verdict="out of memory" if peak_memory_mb > usable_memory_mb else verdict,
    )


def is_bound_by_decoding(estimate: TargetEstimate) -> bool:
    """Return whether decoding alone is too slow, so that no option of the pipeline can help."""
    decode_fraction = estimate.stages.get("decode", 0) / estimate.cycles
    return estimate.cores is not None and decode_fraction * estimate.cores.low > estimate.core_count


def _generate_reductions(spotter: Spotter) -> Iterator[dict[str, Any]]:
    options = spotter.options
    size = options.size or spotter.bundle.manifest.size
    previous = None
    for look_factor, sample_factor, max_size in _REDUCTIONS:
        reduced = {"look_rate": max(_MIN_RATE, look_factor * options.look_rate)}
        if sample_factor < 1:
            reduced["sample_rate"] = max(_MIN_RATE, sample_factor * options.sample_rate)
        if max_size and max_size < size:
            reduced["size"] = max_size
        if reduced != previous:
            yield reduced
        previous = reduced
