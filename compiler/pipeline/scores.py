"""Scores from 0 to 100, with their 95% confidence intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from e2vts.models.evaluation.metrics import MatchCounts

_Z_95 = 1.959964  # The 97.5th percentile of the standard normal distribution.
_RESAMPLE_COUNT = 1000  # The usual minimum for a percentile bootstrap at 95%.


class Score(NamedTuple):
    points: float
    low: float
    high: float

    @property
    def interval(self) -> list[float]:
        """The bounds as JSON outputs give them."""
        return [round(self.low, 2), round(self.high, 2)]


def compute_proportion_score(proportion: float, trial_count: float) -> Score:
    """Return `proportion` (0 to 1) of `trial_count` independent trials with its Wilson interval."""
    weight = _Z_95**2 / trial_count
    center = (proportion + weight / 2) / (1 + weight)
    radius = (weight * proportion * (1 - proportion) + weight**2 / 4) ** 0.5 / (1 + weight)
    return Score(100 * proportion, 100 * max(0, center - radius), 100 * min(1, center + radius))


def compute_detection_score(scene_counts: Sequence[MatchCounts]) -> Score:
    """Return the F-score over all scenes. With no words and no predictions it is 0, not 100.

    Errors within a scene are correlated, so the interval is a bootstrap over scenes. It is widened to
    the Wilson interval over words, since a bootstrap of few scenes can have no spread at all.
    """
    matches = np.array([2 * counts.true_positives for counts in scene_counts])
    totals = np.array([counts.prediction_count + counts.ground_truth_count for counts in scene_counts])
    if not totals.sum():
        return Score(0.0, 0.0, 100.0)
    wilson = compute_proportion_score(float(matches.sum() / totals.sum()), float(totals.sum() / 2))
    indices = np.random.default_rng(0).integers(len(totals), size=(_RESAMPLE_COUNT, len(totals)))
    resampled = 100 * matches[indices].sum(1) / totals[indices].sum(1).clip(1)
    low, high = np.percentile(resampled, (2.5, 97.5)).tolist()
    return Score(wilson.points, min(wilson.low, low), max(wilson.high, high))
