"""Measure the default models before pruning, and store the scores that a default build starts from."""

import json
from typing import Any

from e2vts.compiler.pipeline.evaluator import AccuracyEvaluator
from e2vts.compiler.pipeline.manager import create_datasets
from e2vts.compiler.pipeline.model import Task
from e2vts.compiler.pipeline.pretrained_scores import SCORES_PATH, compute_score_key
from e2vts.compiler.pipeline.source import SourceModel
from e2vts.compiler.settings import BuildSettings
from e2vts.targets.profiles import load_target


def measure_pretrained_scores() -> dict[str, Any]:
    """Return the content of `SCORES_PATH`."""
    settings = BuildSettings(load_target("host"))
    names: dict[Task, str] = {"detector": settings.detector, "recognizer": settings.recognizer}
    sources = {task: SourceModel(task, name) for task, name in names.items()}
    datasets = create_datasets(settings, sources)
    entries = {}
    for source in sources.values():
        evaluator = AccuracyEvaluator(source, datasets, settings.size, input_key="")
        dataset = datasets.build_evaluation_set(source.model.spec, "validation")
        score = evaluator.evaluate_model(evaluator.source_model, dataset)
        key = compute_score_key(source.digest, settings.size, dataset)
        entries[source.name] = {"key": key, "score": [round(value, 2) for value in score]}
    return entries


if __name__ == "__main__":
    SCORES_PATH.write_text(json.dumps(measure_pretrained_scores(), indent=1) + "\n")
