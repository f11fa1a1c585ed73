import numpy as np

from e2vts.runtime.geometry.assignment import assign_greedily


def test_lowest_allowed_cost_is_assigned_first():
    costs = np.array([[2, 9], [1, 3], [0, 0]])
    assert assign_greedily(costs, costs > 0) == [(1, 0), (0, 1)]
    assert assign_greedily(costs, costs > 9) == []
