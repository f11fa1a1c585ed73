"""Comparing the records of two runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..io.records import Record

# Differences that rounding on another CPU can cause; empirical.
CORNER_TOLERANCE = 2.0  # Pixels.
CONFIDENCE_TOLERANCE = 0.15


@dataclass
class Comparison:
    match_count: int = 0
    mismatches: list[str] = field(default_factory=list)
    tolerated_mismatches: list[str] = field(default_factory=list)
    """Words that only one run read, within `CONFIDENCE_TOLERANCE` of the confidence threshold."""


def compare_records(expected: Sequence[Record], actual: Sequence[Record], threshold: float) -> Comparison:
    """Pair records by source, text and position. `threshold` is the `min_confidence` of both runs."""
    comparison = Comparison()
    unmatched = list(actual)
    for record in expected:
        key = record["source"], record["text"]
        candidates = [other for other in unmatched if (other["source"], other["text"]) == key]
        nearest = min(candidates, key=lambda other: _compute_corner_distance(record, other), default=None)
        if nearest is None:
            _add_unpaired_record(comparison, record, "is missing", threshold)
            continue
        unmatched.remove(nearest)
        distance = _compute_corner_distance(record, nearest)
        if distance <= CORNER_TOLERANCE:
            comparison.match_count += 1
        else:
            comparison.mismatches.append(
                f"{record['source']}: {record['text']!r} is {distance:.1f} pixels off"
            )
    for record in unmatched:
        _add_unpaired_record(comparison, record, "is extra", threshold)
    return comparison


def _compute_corner_distance(first: Record, second: Record) -> float:
    return float(np.abs(np.subtract(first["quad"], second["quad"])).max())


def _add_unpaired_record(comparison: Comparison, record: Record, description: str, threshold: float) -> None:
    is_tolerated = record["confidence"] < threshold + CONFIDENCE_TOLERANCE
    messages = comparison.tolerated_mismatches if is_tolerated else comparison.mismatches
    messages.append(
        f"{record['source']}: {record['text']!r} (confidence {record['confidence']:.2f}) {description}"
    )
