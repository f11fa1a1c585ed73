import pytest
import torch
from support.compiler import make_graph_model

from e2vts.compiler.graph.canonicalization import normalize_graph
from e2vts.compiler.recovery.feature_loss import compress_features, compute_feature_loss, select_features


def test_loss_is_the_unexplained_fraction_of_the_teachers_variance():
    torch.manual_seed(0)
    sources = torch.randn(5000, 16)
    target = compress_features(100 * sources @ torch.linalg.qr(torch.randn(512, 16)).Q.T + 7)
    assert compute_feature_loss(sources.flip(1) + 3, target) < 0.001
    assert compute_feature_loss(sources[:, :8], target).item() == pytest.approx(0.5, abs=0.05)
    assert compute_feature_loss(torch.randn(5000, 16), target) > 0.95


def test_constant_features_give_a_finite_loss_and_gradient():
    features = torch.zeros(64, 8, requires_grad=True)
    loss = compute_feature_loss(features, compress_features(torch.ones(64, 8)))
    loss.backward()
    assert loss == 0 and features.grad.isfinite().all()


def test_selected_features_are_hidden_tensors_of_both_graphs():
    student, teacher = (
        normalize_graph(model.graph, model.make_example_input())
        for model in (make_graph_model("recognizer", width) for width in (8, 16))
    )
    assert select_features(student, teacher) == {"input1": 1, "input2": 1}
    for node in teacher.node:
        for names in (node.input, node.output):
            names[:] = [name.replace("input2", "renamed") for name in names]
    assert select_features(student, teacher) == {"input1": 1}
