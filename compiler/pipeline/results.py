"""What compiling a model produces. Field names are keys of `report.json` and of the manifest's `made`."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from e2vts.runtime.cost.tables import ModelCost

from .model import LoweredModel


@dataclass(frozen=True)
class Report:
    """The base class of what a pass records about its work."""

    def to_json(self) -> dict[str, Any]:
        """Return the fields that are not None."""
        return {key: value for key, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class SourceReport(Report):
    source: str
    """The file name, without its directory."""
    source_sha256: str
    trained_sparsities: list[float]
    """The sparsities of the checkpoint's nested slices, in ascending order."""


@dataclass(frozen=True)
class EvaluationReport(Report):
    """The data that the passes were measured on, and the final score on data that chose nothing."""

    metric: str
    """The name of the validation score, which each step has as `points`."""
    validation_data: str
    test_metric: str
    test_data: str
    test_points: float
    test_interval: list[float]
    """The 95% confidence interval of `test_points`."""
    source_test_points: float | None
    """Measured only if `test_points` is more than `--max-drop` below the source's validation score."""


@dataclass(frozen=True)
class PassMetrics:
    """Measurements of the model after a pass, or of the source model if `step` is "source"."""

    step: str
    parameters: int
    macs: int
    """Multiply-accumulate operations for the large example input."""
    bytes: int
    points: float
    """The validation score, 0 to 100."""
    interval: list[float]
    """The 95% confidence interval of `points`."""
    host_ms: float
    """CPU time for the large example input on one thread of this host."""
    cycles: dict[str, float]
    """The estimate for the large example input, by core. Reports keep only the target's."""


@dataclass(frozen=True)
class LayerCost:
    name: str
    operator: str
    cycles: dict[str, float]
    """As in `PassMetrics`."""


@dataclass(frozen=True)
class SkippedPass:
    step: str
    skipped: str
    """The reason."""


@dataclass(frozen=True)
class CompilationResult:
    model: LoweredModel
    steps: list[PassMetrics | SkippedPass]
    """One entry for the source model, then one for each enabled pass."""
    reports: list[Report]
    samples: list[dict[str, str]]
    """Predictions of the source model and the compiled one, for `report.html`."""
    example_images: list[np.ndarray] = field(compare=False)
    """The validation images of `samples`."""
    cost: ModelCost
    layer_costs: list[LayerCost]

    @property
    def metrics(self) -> list[PassMetrics]:
        """The entries of `steps` that were measured. The first is the source model, the last the result."""
        return [step for step in self.steps if isinstance(step, PassMetrics)]

    def get_report[ReportType: Report](self, report_type: type[ReportType]) -> ReportType:
        """Return the report of `report_type`. Raise `LookupError` if no pass made one."""
        for report in self.reports:
            if isinstance(report, report_type):
                return report
        raise LookupError(f"the {self.model.task} has no {report_type.__name__}")

    def merge_reports(self) -> dict[str, Any]:
        """Return the fields of all reports as one JSON object."""
        return {key: value for report in self.reports for key, value in report.to_json().items()}
