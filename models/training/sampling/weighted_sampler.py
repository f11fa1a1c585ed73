"""Sampling from several directories of examples."""

import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ...synthetic.rng import RandomGenerator


class WeightedSampler[T]:
    """Samples `items`, oversampling small `directories` since each represents another domain."""

    def __init__(self, items: Sequence[T], directories: Sequence[Path | None]) -> None:
        sizes = Counter(directories)
        self.items = items
        self._weights = list(itertools.accumulate(sizes[directory] ** -0.45 for directory in directories))

    def sample(self, rng: RandomGenerator) -> T:
        return rng.choices(self.items, cum_weights=self._weights)[0]

    def compute_batch_fraction(self, max_fraction: float, saturation_count: int) -> float:
        """Return the fraction of a batch to sample from these items.

        It is `max_fraction` from `saturation_count` items on, and lower for fewer, which would be overfitted.
        """
        return max_fraction * min(1.0, len(self.items) / saturation_count) ** 0.3
