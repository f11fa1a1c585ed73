import numpy as np
import pytest

from e2vts.compiler.compression.bit_allocation import allocate_layer_steps


def test_steps_follow_sensitivity_and_meet_the_rate():
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 40, 50_000) for name in ("robust", "sensitive")}
    steps = allocate_layer_steps(weights, {"robust": 1, "sensitive": 4}, bits_per_weight=4)
    assert steps["robust"] == pytest.approx(2 * steps["sensitive"])
    entropies = []
    for name, values in weights.items():
        _, counts = np.unique(np.rint(values / steps[name]), return_counts=True)
        entropies.append(-(counts / counts.sum()) @ np.log2(counts / counts.sum()))
    assert np.mean(entropies) == pytest.approx(4, abs=0.05)


def test_layer_that_needs_a_step_near_one_is_omitted():
    weights = {name: np.linspace(-70, 70, 5000) for name in ("robust", "sensitive")}
    assert list(allocate_layer_steps(weights, {"robust": 1, "sensitive": 1e6}, 5)) == ["robust"]
