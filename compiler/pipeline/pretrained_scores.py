"""The dense pretrained models' scores on the default validation sets, which are slow to measure.

`python -m benchmarks.pretrained_scores` measures and rewrites them.
"""

import json
from pathlib import Path

from .cache import compute_key
from .datasets import EvaluationSet
from .scores import Score

SCORES_PATH = Path(__file__).with_suffix(".json")


def compute_score_key(source_digest: str, size: int, dataset: EvaluationSet) -> str:
    """Identify a measurement. Generated examples are identified by their texts, which no platform changes."""
    texts = [getattr(example, "texts", None) or getattr(example, "text", "") for example in dataset.examples]
    return compute_key(
        source_digest, size if dataset.task == "detector" else None, dataset.description, texts
    )


def find_pretrained_score(source_digest: str, size: int, dataset: EvaluationSet) -> Score | None:
    """Return the stored score of the file with `source_digest` on `dataset`, if there is one."""
    key = compute_score_key(source_digest, size, dataset)
    entries = json.loads(SCORES_PATH.read_bytes()).values()
    return next((Score(*entry["score"]) for entry in entries if entry["key"] == key), None)
