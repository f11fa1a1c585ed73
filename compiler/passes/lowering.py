"""Lowering to the files that a backend runs."""

import math
from dataclasses import dataclass
from typing import Self

from e2vts.runtime.backends import Tensors
from e2vts.runtime.filters.early_exit import EVIDENCE

from ..graph.session import create_session
from ..pipeline.context import PassContext
from ..pipeline.inference import load_sessions
from ..pipeline.model import GraphModel, LoweredModel, Task
from ..pipeline.stages import lower_model
from ..settings import BuildSettings
from .base import Pass, PassResult
from .parity import FLOAT_TOLERANCE, build_parity_inputs, check_output_parity

_INTEGER_TOLERANCE = 0.6  # Relative mean absolute error. Empirical: rounding stays well below it.


@dataclass(frozen=True)
class LoweringPass(Pass[GraphModel, LoweredModel]):
    """Serializes the model for `backend`, and compares the files' outputs with the float graph's.

    For a quantized model the comparison detects only wrong shapes and gross errors in the first output.
    The accuracy gate measures what rounding costs.
    """

    backend: str

    name = "lower"
    input_type = GraphModel
    failure_hint = "use the other --backend"

    @classmethod
    def from_settings(cls, settings: BuildSettings, task: Task) -> Self:
        return cls(settings.backend)

    def run(self, model: GraphModel, context: PassContext) -> PassResult[LoweredModel]:
        lowered = lower_model(model, self.backend)
        names = [output.name for output in model.graph.output if output.name != EVIDENCE]
        if model.plan.weights:  # Geometry outputs are untrained, and so unstable, where there is no text.
            tolerances = dict.fromkeys(names, math.inf) | {names[0]: _INTEGER_TOLERANCE}
        else:
            tolerances = dict.fromkeys(names, FLOAT_TOLERANCE)
        sessions = load_sessions(lowered)

        def run_without_early_exit(tensors: Tensors) -> Tensors:
            for session in sessions:
                tensors = session({name: value for name, value in tensors.items() if name != EVIDENCE})
            return tensors

        check_output_parity(
            run_without_early_exit,
            create_session(model.graph),
            build_parity_inputs(context.datasets, model.spec),
            tolerances,
            f"{self.backend} {model.task}",
        )
        return PassResult(lowered)
