"""Greedy bipartite matching. The optimal assignment would need SciPy on the device."""

import numpy as np


def assign_greedily(costs: np.ndarray, is_allowed: np.ndarray) -> list[tuple[int, int]]:
    """Return (row, column) pairs in order of ascending cost, using each row and column at most once.

    `costs` and the boolean `is_allowed` are (rows, columns). Ties are broken in row-major order.
    """
    pairs: dict[int, int] = {}
    used_columns: set[int] = set()
    for row, column in np.argwhere(is_allowed)[np.argsort(costs[is_allowed], kind="stable")].tolist():
        if row not in pairs and column not in used_columns:
            pairs[row] = column
            used_columns.add(column)
    return list(pairs.items())
