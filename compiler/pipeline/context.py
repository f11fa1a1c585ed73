"""The services that all passes on one model share."""

from dataclasses import dataclass

from .datasets import BuildDatasets
from .evaluator import AccuracyEvaluator
from .model import AnyModel
from .source import SourceModel


@dataclass(frozen=True)
class PassContext:
    """Holds no build settings: a setting reaches a pass only as one of its fields, and so its cache key."""

    source: SourceModel
    datasets: BuildDatasets
    evaluator: AccuracyEvaluator

    def compute_accuracy_drop(self, model: AnyModel) -> float:
        """Return the source model's validation score minus that of `model`, in points (0 to 100)."""
        return self.evaluator.source_score - self.evaluator.compute_score(model)
