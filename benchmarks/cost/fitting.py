"""Fitting cycles as a sum of counted units."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import nnls


def fit_unit_cycles(counts: Sequence[Mapping[str, float]], cycles: Sequence[float]) -> dict[str, float]:
    """Return non-negative cycles for each unit, which minimize the squared relative error of `cycles`."""
    units = sorted(set().union(*counts))
    design = np.array([[row.get(unit, 0) for unit in units] for row in counts]) / np.array(cycles)[:, None]
    scales = np.linalg.norm(design, axis=0).clip(min=1e-30)
    solution, _ = nnls(design / scales, np.ones(len(cycles)))
    return {unit: float(f"{value:.4g}") for unit, value in zip(units, solution / scales, strict=True)}
