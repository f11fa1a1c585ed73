"""The interface of a compiler pass."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from ..pipeline.context import PassContext
from ..pipeline.model import AnyModel, GraphModel, Task
from ..pipeline.results import Report
from ..settings import BuildSettings


@dataclass(frozen=True)
class PassResult[Model: AnyModel]:
    model: Model
    report: Report | None = None
    skip_reason: str | None = None
    """Why the pass left the model unchanged, if it did. The build's report shows it."""


@dataclass(frozen=True)
class Pass[Input: AnyModel, Output: AnyModel](ABC):
    """A transformation from one stage type to the same or the next.

    A subclass is a frozen dataclass whose fields are its whole configuration. The cache key of its
    result is derived from its repr, so `run` may depend only on those fields and on its arguments.
    """

    name: ClassVar[str]
    """The value of `step` in `report.json`."""
    input_type: ClassVar[type[AnyModel] | tuple[type[AnyModel], ...]]
    is_cached: ClassVar[bool] = False
    """Whether the result is stored, so that a build that differs only in later passes resumes from it."""
    is_gated: ClassVar[bool] = True
    """False if a later pass is expected to recover the accuracy that this one loses."""
    failure_hint: ClassVar[str] = "raise --max-drop"

    @classmethod
    def from_settings(cls, settings: BuildSettings, task: Task) -> Self | None:
        """Return the configured pass, or None if it is disabled for these settings or this task."""
        return cls()

    @abstractmethod
    def run(self, model: Input, context: PassContext) -> PassResult[Output]:
        """Return the transformed model, without modifying `model`."""

    def get_failure_hint(self, context: PassContext) -> str:
        """Return the options to try if the build fails the accuracy gate after this pass."""
        return self.failure_hint


class GraphPass(Pass[GraphModel, GraphModel]):
    """A pass on the ONNX graph or its quantization plan, between export and lowering."""

    input_type = GraphModel
