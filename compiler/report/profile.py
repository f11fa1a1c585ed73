"""The output of `e2vts profile`, as text and as JSON."""

from dataclasses import asdict
from typing import Any

from e2vts.runtime.cost.estimator import Range

from ..cost.profiling import Alternative, Profile, TargetEstimate, is_bound_by_decoding

PROFILE_FORMAT = 1

_VERDICT_SENTENCES = {
    "keeps up": "It keeps up in real time.",
    "may keep up": "It may not keep up in real time; measure it on the board with `run bench`.",
    "too slow": "It does not keep up in real time, so a live source would lose frames.",
    "out of memory": "It runs out of memory.",
    "no video": "The inputs hold no video, so there is no real time to keep up with.",
}


def describe_profile(profile: Profile) -> dict[str, Any]:
    """Return the JSON form: an entry of `targets` for each target, and the first one's keys at the top."""
    targets = {
        estimate.target: _describe_record(estimate)
        | {"alternatives": [*map(_describe_record, profile.alternatives[estimate.target])]}
        for estimate in profile.estimates
    }
    workload = profile.workload
    return {
        "format": PROFILE_FORMAT,
        "is_estimate": True,
        "video_seconds": workload.video_seconds,
        "images": workload.image_count,
        "words": workload.word_count,
        **next(iter(targets.values())),
        "sufficient_boards": profile.sufficient_boards,
        "targets": targets,
    }


def format_profile(profile: Profile) -> str:
    """Return a section for each target, for a terminal."""
    workload = profile.workload
    summary = (
        f"Read {workload.word_count} words. "
        f"Seconds of video: {workload.video_seconds:.1f}; images: {workload.image_count}."
    )
    return "\n\n".join([summary, *(_format_estimate(estimate, profile) for estimate in profile.estimates)])


def _describe_record(record: TargetEstimate | Alternative) -> dict[str, Any]:
    return {
        key: value._asdict() if isinstance(value, Range) else value for key, value in asdict(record).items()
    }


def format_range(values: Range) -> str:
    """Return the typical value, followed by the extremes in parentheses."""
    return f"{values.typical:.3g} ({values.low:.3g} to {values.high:.3g})"


def _format_estimate(estimate: TargetEstimate, profile: Profile) -> str:
    rows = {
        stage: f"{cycles / 1e6:>9,.0f} M cycles {cycles / estimate.cycles:>5.0%}"
        for stage, cycles in (estimate.stages | {"total": estimate.cycles}).items()
    }
    rows["seconds on one core"] = format_range(estimate.core_seconds)
    if estimate.cores and estimate.watts and estimate.joules_per_video_second:
        rows["cores in real time"] = (
            f"{format_range(estimate.cores)}, of {estimate.core_count}, "
            f"which together are as fast as {estimate.usable_cores:.2g}"
        )
        rows["watts"] = format_range(estimate.watts)
        rows["joules a second of video"] = format_range(estimate.joules_per_video_second)
    rows["peak memory"] = f"{estimate.peak_memory_mb} MB, of {estimate.usable_memory_mb} usable"
    lines = [f"Estimate for the {estimate.description} ({estimate.target})"]
    lines += [f"  {label:<26}{value}" for label, value in rows.items()]
    lines.append(_VERDICT_SENTENCES[estimate.verdict])
    for alternative in profile.alternatives[estimate.target]:
        cores = f"{format_range(alternative.cores)} cores, " if alternative.cores else ""
        lines.append(
            f"  With {alternative.options}: {cores}{alternative.words} words; {alternative.verdict}."
        )
    if estimate.verdict not in ("keeps up", "no video"):
        if is_bound_by_decoding(estimate):
            lines.append(
                "  Decoding in software is too slow by itself: lower the source's resolution or frame rate."
            )
        else:
            lines.append("  A smaller source, --roi, or a build with --max-latency also costs less.")
        if profile.sufficient_boards:
            lines.append(f"  These boards keep up as it is: {', '.join(profile.sufficient_boards)}.")
    return "\n".join(lines)
