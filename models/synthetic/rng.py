"""Scalar random sampling, which Python's generator does faster than NumPy's."""

import math
import random

import numpy as np


class RandomGenerator(random.Random):
    """`random.Random` with the distributions that the data generators use."""

    def bernoulli(self, probability: float) -> bool:
        """Return True with `probability`."""
        return self.random() < probability

    def uniform_symmetric(self, limit: float) -> float:
        """Sample uniformly from [-limit, limit]."""
        return self.uniform(-limit, limit)

    def log_uniform(self, low: float, high: float) -> float:
        """Sample from [low, high] with a uniform logarithm; both bounds must be positive."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def standard_normal(self, *shape: int) -> np.ndarray:
        """Sample a small float32 array of `shape` with mean 0 and standard deviation 1."""
        values = [self.gauss() for _ in range(math.prod(shape))]
        return np.array(values, np.float32).reshape(shape)
