from unittest.mock import Mock

import numpy as np
import pytest

from e2vts.runtime.cost.counting import count_inferences
from e2vts.runtime.filters.early_exit import EVIDENCE, compose_with_early_exit
from e2vts.runtime.stats import PipelineStats

IMAGE = np.zeros((1, 384, 640, 3), np.uint8)
FEATURES = np.random.default_rng(0).uniform(1, 2, (1, 96, 160, 2)).astype(np.float32)


def create_head(decision_values):
    """`decision_values` maps the (row, column) of a 16-pixel cell to its value; the other cells have -2."""
    evidence = np.full((1, 1, 24, 40), -2, np.float32)
    for cell, value in decision_values.items():
        evidence[0, 0][cell] = value
    return lambda _: {EVIDENCE: evidence, "features": FEATURES, "pooled": np.ones((1, 1, 1, 2), np.float32)}


def run_tail(inputs):
    return {"score": (inputs["features"] * inputs["pooled"]).transpose(0, 3, 1, 2)}


def test_tail_runs_only_above_the_threshold():
    tail = Mock(wraps=run_tail)
    assert compose_with_early_exit([create_head({(5, 5): 0.5}), tail], 0.5)({"image": IMAGE}) is None
    tail.assert_not_called()
    assert compose_with_early_exit([create_head({(5, 5): 0.6}), tail], 0.5)({"image": IMAGE}) is not None
    tail.assert_called_once()
    assert tail.call_args.args[0].keys() == {"features", "pooled"}


@pytest.mark.parametrize(
    ("decision_values", "settings", "expected_region"),
    [
        ({(10, 20): 1}, {"threshold": 0}, (256, 96, 416, 256)),
        ({(10, 20): 1}, {"threshold": 0, "side_multiple": 64}, (256, 64, 448, 256)),
        ({(0, 39): 1}, {"threshold": 0}, (544, 0, 640, 96)),
        ({(10, 20): 1, (10, 30): -0.5}, {"threshold": 0}, (256, 96, 576, 256)),
        ({(10, 20): 1}, {}, (0, 0, 640, 384)),
    ],
    ids=["one cell", "side multiple", "corner", "weak evidence", "no early exit"],
)
def test_tail_runs_around_the_evidence_and_its_maps_keep_their_position(
    decision_values, settings, expected_region
):
    stats = PipelineStats()
    model = compose_with_early_exit([create_head(decision_values), run_tail], **settings)
    score = count_inferences(model, "detector", stats)({"image": IMAGE})["score"]
    left, top, right, bottom = (side // 4 for side in expected_region)
    expected = np.zeros_like(FEATURES)
    expected[:, top:bottom, left:right] = FEATURES[:, top:bottom, left:right]
    np.testing.assert_array_equal(score, expected.transpose(0, 3, 1, 2))
    assert stats.work["detector.tail_pixels"] == 16 * (right - left) * (bottom - top)
