from dataclasses import replace

import pytest
from support.compiler import make_context, make_graph_model

from e2vts.compiler.graph.editing import get_initializers
from e2vts.compiler.passes import recovery
from e2vts.compiler.passes.pruning import PruningPass
from e2vts.compiler.passes.recovery import RecoveryPass

PRUNING = PruningPass(0.7, prunes_onnx=True)


@pytest.fixture
def objectives(monkeypatch):
    """The name of the objective of each fine-tuning, which is replaced by a stub."""
    objectives = []
    monkeypatch.setattr(
        recovery, "DistillationObjective", lambda *_, use_labels: "labels" if use_labels else "teacher"
    )
    monkeypatch.setattr(
        recovery,
        "fine_tune_model",
        lambda model, objective, _, minutes: (objectives.append(objective) or model, minutes),
    )
    return objectives


@pytest.mark.parametrize(
    ("task", "score", "is_agreement", "expected"),
    [
        ("recognizer", 87, False, []),
        ("recognizer", 50, False, ["labels"]),
        ("recognizer", 50, True, ["teacher"]),
        ("detector", 50, False, ["teacher"]),
    ],
)
def test_fine_tuning_runs_only_if_needed_and_uses_labels_that_suit_the_source(
    objectives, task, score, is_agreement, expected
):
    model = make_graph_model(task)
    context = make_context(model, lambda _: score)
    context.evaluator.validation_set = replace(context.evaluator.validation_set, is_agreement=is_agreement)
    result = RecoveryPass(PRUNING, minutes=2, allowed_drop=4).run(PRUNING.run(model, context).model, context)
    assert objectives == expected
    assert (result.report.refit_points, result.report.recovery_minutes) == (score, 2 * len(expected))
    assert result.model.unpruned is None


def test_unpruned_model_is_skipped():
    model = make_graph_model("recognizer")
    assert RecoveryPass(PRUNING, 2, 4).run(model, make_context(model)).skip_reason == "nothing was pruned"


@pytest.mark.parametrize(
    ("min_width", "hint"), [(24, "--recognizer-sparsity 0.4 passes"), (32, "use --recognizer-sparsity 0,")]
)
def test_failure_hint_names_the_highest_sparsity_that_passes(min_width, hint):
    model = make_graph_model("recognizer", width=32)

    def compute_score(candidate):
        return 90 if min_width <= len(get_initializers(candidate.graph)["conv0.weight"]) < 32 else 0

    assert hint in RecoveryPass(PRUNING, 2, 4).get_failure_hint(make_context(model, compute_score))
