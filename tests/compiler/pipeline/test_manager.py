from dataclasses import dataclass, replace
from types import SimpleNamespace

import pytest
from support.compiler import make_context, make_graph_model

from e2vts.compiler.passes.base import GraphPass, PassResult
from e2vts.compiler.passes.export import ExportPass
from e2vts.compiler.passes.lowering import LoweringPass
from e2vts.compiler.passes.pruning import PruningPass
from e2vts.compiler.pipeline import manager as manager_module
from e2vts.compiler.pipeline.manager import PassManager, compile_models
from e2vts.compiler.pipeline.results import EvaluationReport, SkippedPass
from e2vts.compiler.settings import BuildSettings
from e2vts.runtime import E2vtsError
from e2vts.targets.profiles import load_target

pytestmark = pytest.mark.usefixtures("empty_cache")
executed_passes = []


@dataclass(frozen=True)
class SetScorePass(GraphPass):
    """Stores `score` in the model's architecture name, where `read_score` finds it."""

    score: float

    name = "set score"
    is_cached = True
    failure_hint = "try another score"

    def run(self, model, context):
        executed_passes.append(self)
        return PassResult(replace(model, architecture=str(self.score)))


class UngatedPass(SetScorePass):
    name = "ungated"
    is_gated = False


def read_score(model):
    return float(model.architecture)


def run_passes(*passes, task="recognizer", max_drop=5, input_key="key", **evaluator_fields):
    executed_passes.clear()
    context = make_context(make_graph_model(task, width=4), read_score)
    vars(context.evaluator).update(evaluator_fields)
    manager = PassManager([*passes, LoweringPass("onnx")], context, input_key, max_drop)
    manager.validate_source()
    return manager.run()


def test_each_pass_is_measured_after_the_source():
    result = run_passes(SetScorePass(88))
    assert [(row.step, row.points) for row in result.steps] == [
        ("source", 90),
        ("set score", 88),
        ("lower", 88),
    ]
    assert result.metrics[-1].parameters == 9 * (3 * 4 + 4 * 4 + 4 * 4)
    assert result.metrics[-1].bytes == len(result.model.files[0])


@pytest.mark.parametrize("task", ["detector", "recognizer"])
def test_gate_allows_max_drop_and_names_the_pass_that_exceeds_it(task):
    assert run_passes(SetScorePass(85), task=task).metrics[-1].points == 85
    message = rf"the {task} scores 5\.1 points .* after set score, .* --max-drop 5; try another score"
    with pytest.raises(E2vtsError, match=message):
        run_passes(SetScorePass(84.9), task=task)


def test_gate_allows_a_drop_that_a_later_pass_recovers():
    assert [row.points for row in run_passes(UngatedPass(10), SetScorePass(89)).steps] == [90, 10, 89, 89]


def test_gate_applies_to_a_cached_result():
    run_passes(SetScorePass(50), max_drop=None)
    with pytest.raises(E2vtsError, match="after set score"):
        run_passes(SetScorePass(50))
    assert executed_passes == []


def test_broken_source_fails_before_any_pass_even_if_its_result_is_cached():
    run_passes(SetScorePass(90), max_drop=None, source_defect="reads nothing")
    with pytest.raises(E2vtsError, match="the recognizer stub reads nothing"):
        run_passes(SetScorePass(90), source_defect="reads nothing")
    assert executed_passes == []


def test_final_score_comes_from_the_test_set():
    result = run_passes(SetScorePass(89), test_offset=-2)
    report = result.get_report(EvaluationReport)
    assert (result.metrics[-1].points, result.metrics[-1].interval) == (89, [88, 90])
    assert (report.test_points, report.test_interval, report.test_data) == (87, [86, 88], "stub test data")


def test_test_score_fails_only_if_its_whole_interval_is_beyond_max_drop():
    report = run_passes(SetScorePass(89), test_offset=-5).get_report(EvaluationReport)
    assert (report.test_points, report.source_test_points) == (84, 90)
    with pytest.raises(
        E2vtsError, match=r"scores 83\.0 points .* against its source's 90\.0 on the test set"
    ):
        run_passes(SetScorePass(88), test_offset=-5)


def test_changed_configuration_reruns_only_that_pass_and_later_ones():
    first = run_passes(UngatedPass(10), SetScorePass(89))
    assert run_passes(UngatedPass(10), SetScorePass(89)) == first
    assert executed_passes == []
    run_passes(UngatedPass(10), SetScorePass(88))
    assert executed_passes == [SetScorePass(88)]
    run_passes(UngatedPass(11), SetScorePass(88))
    assert executed_passes == [UngatedPass(11), SetScorePass(88)]


def test_changed_input_key_reruns_every_pass():
    run_passes(SetScorePass(89))
    run_passes(SetScorePass(89), input_key="other")
    assert executed_passes == [SetScorePass(89)]


def test_damaged_cache_entries_are_rebuilt(empty_cache):
    first = run_passes(SetScorePass(89))
    for path in (empty_cache / "steps").iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    assert run_passes(SetScorePass(89)).model == first.model
    assert executed_passes == [SetScorePass(89)]


def test_skipped_pass_is_reported_and_export_is_omitted_for_an_onnx_source():
    result = run_passes(PruningPass(0.5), ExportPass(), SetScorePass(90))
    assert [row.step for row in result.steps] == ["source", "prune", "set score", "lower"]
    assert result.steps[1] == SkippedPass(
        "prune", "--sparsity leaves an ONNX file whole; --recognizer-sparsity prunes it"
    )


def test_unexpected_error_names_the_pass():
    class FailingPass(GraphPass):
        name = "failing"

        def run(self, model, context):
            raise KeyError("tensor")

    with pytest.raises(KeyError, match=r"FailingPass\(\), after \['source', 'set score'\]"):
        run_passes(SetScorePass(90), FailingPass())


def test_result_above_max_latency_is_compiled_again_at_a_higher_sparsity(monkeypatch):
    cycles_by_sparsity = {0.5: 2e9, 0.6: 1e8}

    def plan_build(settings, sources, exceeded_sparsity=-1):
        sparsity = min(value for value in cycles_by_sparsity if value > exceeded_sparsity)
        return {"detector": replace(settings, detector_sparsity=sparsity)}

    def run_managers(planned, before_passes):
        cycles = {"cortex-a72": cycles_by_sparsity[planned["detector"].detector_sparsity]}
        return {"detector": SimpleNamespace(metrics=[SimpleNamespace(cycles=cycles)])}

    monkeypatch.setattr(manager_module, "plan_build", plan_build)
    monkeypatch.setattr(manager_module, "_create_managers", lambda settings, planned, *_: planned)
    monkeypatch.setattr(manager_module, "_run_managers", run_managers)
    results = compile_models(BuildSettings(load_target("rpi4"), max_latency=500))
    assert results["detector"].metrics[-1].cycles == {"cortex-a72": 1e8}
