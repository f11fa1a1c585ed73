"""An evaluation's headline metrics, for comparing bundles and for thresholds."""

import statistics
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from e2vts.runtime.errors import E2vtsError

_MATCH_SCORES = ("precision", "recall", "f")
METRICS = (
    "words.accuracy",
    "words.exact",
    *(f"scenes.{stage}.{name}" for stage in ("detection", "spotting") for name in _MATCH_SCORES),
    "scenes.iou",
    *(f"videos.{name}" for name in (*_MATCH_SCORES, "right_records")),
    *(f"word_lists.{name}" for name in _MATCH_SCORES),
    "answers.accuracy",
    "answers.precision",
)
"""Paths in the scores. Each is from 0 to 1, and higher is better."""


class Threshold(NamedTuple):
    metric: str
    """One of `METRICS`, or its last components."""
    minimum: float


def summarize_scores(scores: Mapping[str, Any]) -> dict[str, float]:
    """Return the `METRICS` that `scores` has. Those of videos are means over the clips."""
    summary = {}
    for metric in METRICS:
        section, *keys = metric.split(".")
        values = scores.get(section)
        values = values if isinstance(values, list) else [values]
        for key in keys:
            values = [value[key] for value in values if value is not None]
        if values := [value for value in values if value is not None]:
            summary[metric] = round(statistics.fmean(values), 3)
    return summary


def parse_threshold(text: str) -> Threshold:
    """Parse `METRIC=VALUE`; raise `ValueError` if either part is invalid."""
    metric, _, value = (part.strip() for part in text.partition("="))
    if not _find_metrics(metric, METRICS):
        raise ValueError(f"{metric!r} is not a metric; choose from {', '.join(METRICS)}")
    try:
        minimum = float(value)
    except ValueError:
        raise ValueError(f"expected METRIC=VALUE with a number, not {text!r}") from None
    if not 0 <= minimum <= 1:
        raise ValueError(f"the value of {metric} must be from 0 to 1, not {value}")
    return Threshold(metric, minimum)


def check_thresholds(summary: Mapping[str, float], thresholds: Iterable[Threshold]) -> None:
    """Raise `E2vtsError` if a metric is below its threshold, was not measured, or is ambiguous."""
    failures = []
    for name, minimum in thresholds:
        metrics = _find_metrics(name, summary)
        if not metrics:
            failures.append(f"{name} was not measured; this data gives {', '.join(summary) or 'no metric'}")
        elif len(metrics) > 1:
            failures.append(f"{name} could be {' or '.join(metrics)}")
        elif summary[metrics[0]] < minimum:
            failures.append(f"{metrics[0]} is {summary[metrics[0]]}, under {minimum}")
    if failures:
        raise E2vtsError(f"--fail-under: {'; '.join(failures)}")


def _find_metrics(name: str, metrics: Iterable[str]) -> list[str]:
    return [metric for metric in metrics if f".{metric}".endswith(f".{name}")]
