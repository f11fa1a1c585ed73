"""The accuracy gate: a source model must work, and a compiled model must score nearly as high."""

from collections.abc import Sequence

from e2vts.runtime.errors import E2vtsError

from ..passes.base import Pass
from .context import PassContext
from .results import EvaluationReport, PassMetrics, SkippedPass


def check_source(context: PassContext) -> None:
    """Raise `E2vtsError`, with the likely cause, if the source model cannot read or find labeled text."""
    if defect := context.evaluator.find_source_defect():
        raise E2vtsError(
            f"the {context.source.task} {context.source.name} {defect}. If it works only on your own kind of "
            "image, give labelled examples with --data"
        )


def check_test_score(report: EvaluationReport, max_drop: float, context: PassContext) -> None:
    """Raise `E2vtsError` if the test score's whole interval is over `max_drop` below the source's."""
    if (
        report.source_test_points is not None
        and report.source_test_points - report.test_interval[1] > max_drop
    ):
        raise E2vtsError(
            f"the {context.source.task} passes on the validation set, but scores "
            f"{report.test_points:.1f} points of {report.test_metric} against its source's "
            f"{report.source_test_points:.1f} on the test set "
            f"({report.test_data}), a drop beyond --max-drop {max_drop:g}; raise --test-words, give more "
            "--data, or lower --sparsity"
        )


def check_gate(
    compiler_pass: Pass, steps: Sequence[PassMetrics | SkippedPass], max_drop: float, context: PassContext
) -> None:
    """Raise `E2vtsError` if the score after a gated pass is over `max_drop` points below the source's."""
    scores = {step.step: step.points for step in steps if isinstance(step, PassMetrics)}
    if not compiler_pass.is_gated or compiler_pass.name not in scores:
        return
    drop = scores["source"] - scores[compiler_pass.name]
    if drop > max_drop:
        metric = context.evaluator.validation_set.metric
        raise E2vtsError(
            f"the {context.source.task} scores {drop:.1f} points of {metric} below its "
            f"source after {compiler_pass.name}, which exceeds --max-drop {max_drop:g}; "
            f"{compiler_pass.get_failure_hint(context)}"
        )
