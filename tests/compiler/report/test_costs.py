import json

import pytest
from support.compiler import make_context, make_graph_model

from e2vts.compiler import sweep
from e2vts.compiler.passes.lowering import LoweringPass
from e2vts.compiler.pipeline.manager import PassManager
from e2vts.compiler.pipeline.model import TASKS
from e2vts.compiler.report.build import format_build_summary, write_report
from e2vts.compiler.settings import BuildSettings
from e2vts.targets.profiles import load_target


@pytest.fixture(scope="module")
def results():
    return {
        task: PassManager(
            [LoweringPass("onnx")], make_context(make_graph_model(task)), f"costs {task}", None
        ).run()
        for task in TASKS
    }


@pytest.mark.parametrize(("target_name", "has_estimates"), [("rpi5", True), ("host", False)])
def test_reports_show_estimates_only_for_a_core_with_a_table(
    results, tmp_path, monkeypatch, target_name, has_estimates
):
    settings = BuildSettings(load_target(target_name))
    write_report(tmp_path, results, settings)
    monkeypatch.setattr(sweep, "compile_models", lambda settings: results)
    points = sweep.run_sweep(settings, tmp_path / "sweep.html")
    for summary in (
        format_build_summary(results, settings.target),
        sweep.format_sweep_summary(points, settings.target),
    ):
        assert ("est. mJ" in summary) is has_estimates
    for name in ("report.html", "sweep.html"):
        assert ("estimated mJ" in (tmp_path / name).read_text()) is has_estimates
    opening = (tmp_path / "report.html").read_text().split("<h2>")[0]
    assert ">abc<" in opening and ("detections a second" in opening) is has_estimates


def test_report_prices_steps_and_layers_for_its_target(results, tmp_path):
    write_report(tmp_path, results, BuildSettings(load_target("rpi5")))
    model = json.loads((tmp_path / "report.json").read_text())["models"]["detector"]
    step = model["steps"][-1]
    assert step["cycles"] == results["detector"].metrics[-1].cycles["cortex-a76"]
    assert step["target_mj"] == pytest.approx(1.7 * step["target_ms"], abs=0.02)
    assert model["costliest_layers"][0]["name"] == "conv1"
    assert sum(layer["share"] for layer in model["costliest_layers"]) == pytest.approx(1, abs=0.01)
