import itertools
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from support.compiler import StubDatasets, make_graph_model

from e2vts.compiler.graph.editing import build_graph, get_initializers
from e2vts.compiler.graph.session import create_session
from e2vts.compiler.passes.dct_projection import DctProjectionPass
from e2vts.compiler.recovery import fine_tuning, objectives
from e2vts.compiler.recovery.objectives import DistillationObjective
from e2vts.models.synthetic.rng import RandomGenerator


@pytest.fixture
def seconds(monkeypatch):
    """A clock that each training step advances by one second."""
    seconds = Counter()
    run_step = fine_tuning.OptimizationLoop.step

    def run_timed_step(*arguments):
        seconds["training"] += 1
        return run_step(*arguments)

    monkeypatch.setattr(fine_tuning, "time", SimpleNamespace(monotonic=seconds.total))
    monkeypatch.setattr(fine_tuning.OptimizationLoop, "step", run_timed_step)
    return seconds


def run_distillation(student, teacher, compute_drop, **options):
    example = student.make_example_input()
    datasets = StubDatasets(example)
    datasets.create_rng = RandomGenerator
    objective = DistillationObjective(student, teacher.graph, datasets)
    objective.learning_rate = 0.01
    context = SimpleNamespace(datasets=datasets, compute_accuracy_drop=compute_drop)
    inputs = itertools.repeat((torch.from_numpy(example), torch.empty(0)))
    with mock.patch.object(objectives, "iter_input_batches", return_value=inputs):
        return fine_tuning.fine_tune_model(student, objective, context, **options)


def replace_weights(model, transform):
    graph = model.graph
    initializers = {name: transform(name, value) for name, value in get_initializers(graph).items()}
    return replace(model, graph=build_graph(graph.node, graph.input, graph.output, initializers))


def measure_error(model, teacher):
    inputs = {"image": teacher.make_example_input()}
    (actual,), (expected,) = (create_session(each.graph)(inputs).values() for each in (model, teacher))
    if teacher.task == "recognizer":
        actual, expected = (scores - scores.mean(-1, keepdims=True) for scores in (actual, expected))
    return np.abs(actual - expected).mean()


def test_distillation_moves_a_foreign_network_toward_its_teacher(foreign_model, seconds):
    student = replace_weights(
        foreign_model, lambda _, value: value * np.float32(0.8) if value.ndim > 1 else value
    )
    trained, minutes = run_distillation(
        student, foreign_model, lambda model: measure_error(model, foreign_model), minutes=1
    )
    assert minutes == 1
    assert measure_error(trained, foreign_model) < 0.5 * measure_error(student, foreign_model)


def test_projected_weights_stay_in_their_subspace(seconds):
    teacher = make_graph_model("recognizer")
    project = DctProjectionPass(0.5, 0).project_weight
    name = "conv1.weight"
    student = replace_weights(
        teacher, lambda key, value: project(torch.tensor(value)) if key == name else value
    )
    student = replace(student, filter_scales={name: np.ones(16, np.float32)})
    trained, _ = run_distillation(student, teacher, lambda _: 1, minutes=0.2, project=project)
    weights = get_initializers(trained.graph)[name]
    assert not np.allclose(weights, get_initializers(student.graph)[name], atol=1e-4)
    weights = torch.tensor(weights / trained.filter_scales[name][:, None, None, None])
    np.testing.assert_allclose(project(weights), weights, atol=1e-5)


def test_training_stops_at_stop_drop_and_never_returns_a_worse_model(seconds):
    model = make_graph_model("recognizer")
    result, minutes = run_distillation(
        model, model, lambda each: int(each is not model), minutes=1, stop_drop=0
    )
    assert result is model
    assert minutes < 0.2


def test_slow_validation_does_not_exhaust_a_short_budget(seconds):
    validated = {}

    def compute_drop(model):
        validated[id(model)] = model
        seconds["validation"] = 5 * (len(validated) - 1)
        return 50.0

    model = make_graph_model("recognizer")
    _, minutes = run_distillation(model, model, compute_drop, minutes=1)
    assert 1 <= minutes < 1.2
    assert seconds["training"] >= 45
