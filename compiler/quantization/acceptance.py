"""The accuracy that quantization and DCT coding may cost."""

from dataclasses import replace

from ..graph.layers import iter_layers
from ..pipeline.evaluator import AccuracyEvaluator
from ..pipeline.model import GraphModel
from .plan import QuantizationPlan


def is_plan_acceptable(
    model: GraphModel, evaluator: AccuracyEvaluator, allowed_drop: float, max_drop: float
) -> bool:
    """Return whether `model` is within `allowed_drop` points of float, and `max_drop` of the source.

    A sweep goes on with a float graph that has failed the gate, to which `max_drop` does not apply.
    """
    float_model = replace(model, plan=QuantizationPlan())
    min_score = evaluator.source_score - max_drop
    if evaluator.compute_score(model) < min_score <= evaluator.compute_score(float_model):
        return False
    if len(model.plan.weights) == len(list(iter_layers(model.graph))):
        # The first few float layers cost little, and leave DCT coding its share, so nothing is confirmed yet.
        return evaluator.compute_score(float_model) - evaluator.compute_score(model) <= allowed_drop
    return evaluator.is_drop_allowed(float_model, model, allowed_drop)
