"""The settings of a training run."""

from dataclasses import dataclass, field
from pathlib import Path

_NARROWEST_TIME_FRACTION = 2 / 3
"""Of the time budget, when slices are trained in turn; empirical."""


@dataclass(frozen=True)
class TrainingConfig:
    output: Path
    sparsities: tuple[float, ...]
    """The slices to train, narrowest first."""
    minutes: float
    learning_rate: float
    seed: int = 0
    together: bool = False
    batches_per_step: int = 1
    """How many batches' gradients are averaged for each update."""
    origin: dict[str, object] = field(default_factory=dict)
    """The options that define the initial model, by name; a run resumes only with the same ones."""

    @property
    def stages(self) -> list[tuple[float, ...]]:
        """The slices that train at one time."""
        return [self.sparsities] if self.together else [(sparsity,) for sparsity in self.sparsities]

    @property
    def state_path(self) -> Path:
        return self.output.with_name(self.output.name + ".resume")

    def compute_stage_seconds(self, index: int) -> float:
        """The narrowest slice gets most of the time, since every wider one inherits what it learns."""
        wider = len(self.stages) - 1
        seconds = 60 * self.minutes
        if not wider:
            return seconds
        return seconds * ((1 - _NARROWEST_TIME_FRACTION) / wider if index else _NARROWEST_TIME_FRACTION)
