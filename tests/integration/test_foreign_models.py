"""Networks that only the tests define, through `torch.onnx.export` and every pass."""

import numpy as np
import pytest
from support.foreign_networks import save_foreign_model

from e2vts.compiler.pipeline.inference import load_sessions
from e2vts.compiler.pipeline.manager import compile_models
from e2vts.compiler.settings import BuildSettings
from e2vts.targets.profiles import load_target


@pytest.mark.parametrize("task", ["detector", "recognizer"])
def test_exported_network_is_pruned_fine_tuned_quantized_and_lowered(task, tmp_path, monkeypatch):
    # The weights are random, so a fixed drop stands in for the score and makes fine-tuning run.
    monkeypatch.setattr("e2vts.compiler.pipeline.context.PassContext.compute_accuracy_drop", lambda *_: 200)
    monkeypatch.setattr("e2vts.compiler.recovery.least_squares._SCENE_COUNT", 8)
    monkeypatch.setattr("e2vts.compiler.passes.early_exit._SCENE_COUNT", 16)
    monkeypatch.setattr("e2vts.compiler.pipeline.evaluator.AccuracyEvaluator.compute_score", lambda *_: 0.0)
    options = {task: str(save_foreign_model(task, tmp_path / "model.onnx")), f"{task}_sparsity": 0.5}
    settings = BuildSettings(
        load_target("host"), recover=0.001, size=128, test_words=20, max_drop=100, **options
    )
    result = compile_models(settings, [task])[task]
    report = result.merge_reports()
    assert all(2 * kept == width for kept, width in report["filters"].values())
    assert [row.step for row in result.metrics][1:3] == ["prune", "recover"]
    assert result.metrics[-1].macs < 0.4 * result.metrics[0].macs
    outputs = load_sessions(result.model)[0]({"image": result.model.make_example_input(large=True)})
    assert all(np.isfinite(output).all() for output in outputs.values())
