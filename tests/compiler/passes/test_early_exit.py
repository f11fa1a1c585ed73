from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from support.compiler import make_graph_model

from e2vts.compiler.passes.early_exit import _fit_svm, add_evidence_output
from e2vts.compiler.pipeline.inference import load_sessions
from e2vts.models.data.examples import Scene
from e2vts.runtime.filters.early_exit import compose_with_early_exit


@pytest.mark.parametrize(("bias", "expected_tail_calls"), [(-1, 0), (1, 1)])
def test_tail_runs_only_for_positive_evidence(bias, expected_tail_calls):
    model = make_graph_model("detector")
    graph = add_evidence_output(model.graph, "input1", np.zeros(16, np.float32), bias)
    head, tail = load_sessions(replace(model, graph=graph))
    tail = Mock(wraps=tail)
    inputs = {"image": model.make_example_input()}
    outputs = compose_with_early_exit([head, tail], threshold=0)(inputs)
    assert tail.call_count == expected_tail_calls
    if expected_tail_calls:
        np.testing.assert_allclose(outputs["score"], load_sessions(model)[0](inputs)["score"], atol=1e-5)
    else:
        assert outputs is None


def test_svm_separates_unseen_images_when_one_channel_marks_text():
    rng = np.random.default_rng(0)
    quad = np.array([[32, 32], [96, 32], [96, 64], [32, 64]], np.float32)
    scene = Scene(np.zeros((128, 128, 3), np.uint8), quad[None], ["word"])

    def make_features(has_text):
        features = rng.normal(0, 1, (16, 16, 8)).astype(np.float32)
        features[4:8, 4:12, 5] += 10 * has_text
        return features

    weights, bias = _fit_svm([scene] * 20, [make_features(True) for _ in range(20)])
    assert np.argmax(weights) == 5
    for has_text in (False, True):
        assert [(make_features(has_text) @ weights + bias).max() > 0 for _ in range(10)] == [has_text] * 10
