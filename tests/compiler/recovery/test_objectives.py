import itertools
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from support.compiler import make_graph_model

from e2vts.compiler.recovery import objectives
from e2vts.compiler.recovery.batches import iter_input_batches
from e2vts.models.data.dataset import Dataset
from e2vts.models.synthetic.rng import RandomGenerator
from e2vts.runtime.specs import RecognizerSpec

DATASETS = SimpleNamespace(training_set=Dataset(), create_rng=RandomGenerator)


@pytest.mark.parametrize("probabilities", [False, True])
def test_label_loss_vanishes_only_for_scores_that_spell_the_generated_labels(probabilities):
    teacher = make_graph_model("recognizer")
    spec = RecognizerSpec("0123456789", width=100, probabilities=probabilities)
    model = replace(teacher, spec=spec)
    crops, labels = next(iter_input_batches(model, DATASETS))
    assert crops.shape[1:] == (3, 32, 100) and set(labels.unique().tolist()) == set(range(11))
    path = torch.stack([labels, torch.zeros_like(labels)], 2).flatten(1)
    logits = 20.0 * torch.nn.functional.one_hot(path, 11)
    right_scores = logits.softmax(-1) if probabilities else logits

    def compute_loss(scores, use_labels):
        objective = objectives.DistillationObjective(model, teacher.graph, DATASETS, use_labels=use_labels)
        return objective.compute_loss(lambda *_: ({"logits": scores}, []), (crops, labels, scores), 0)

    assert compute_loss(right_scores, use_labels=True) < 0.01
    assert compute_loss(right_scores.roll(1, 0), use_labels=True) > 1
    assert compute_loss(right_scores.roll(1, 0), use_labels=False) < 0.01


@pytest.mark.parametrize(("real_word_count", "final_ratio"), [(0, 1), (10_000, 0.02)])
def test_only_real_labels_reduce_the_weight_of_the_teacher(real_word_count, final_ratio):
    model = make_graph_model("recognizer")
    datasets = SimpleNamespace(training_set=Dataset(words=[None] * real_word_count))
    objective = objectives.DistillationObjective(model, model.graph, datasets, use_labels=True)
    labels = torch.tensor([[1, 2, 3]])
    scores = 20.0 * torch.nn.functional.one_hot(labels, 4)
    batch = (torch.zeros(1, 3, 32, 32), labels, scores.flip(1))
    first, last = (
        objective.compute_loss(lambda *_: ({"logits": scores}, []), batch, progress) for progress in (0, 1)
    )
    assert last / first == pytest.approx(final_ratio, rel=1e-3)


def test_each_cached_batch_is_replayed_once_while_the_teacher_is_busy(monkeypatch):
    model = make_graph_model("recognizer")
    images = torch.from_numpy(model.make_example_input())
    may_continue = threading.Event()

    def iter_numbered_batches(*_):
        for index in itertools.count():
            if index == 3:
                may_continue.wait(timeout=60)
            yield images, torch.tensor(index)

    monkeypatch.setattr(objectives, "iter_input_batches", iter_numbered_batches)
    batches = objectives.DistillationObjective(model, model.graph, DATASETS).iter_batches(torch.device("cpu"))
    indices = (int(batch[1]) for batch in batches)
    assert 2 in indices
    assert {next(indices), next(indices)} == {0, 1}
    may_continue.set()
    assert next(indices) == 3
