"""The options of a build."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from e2vts.models.registry import DEFAULT_DETECTOR
from e2vts.targets.profiles import TargetProfile

MAX_QUANTIZATION_DROP = 1.0
"""The points that quantization and DCT coding together may cost."""


@dataclass(frozen=True)
class BuildSettings:
    """Each field but `enforce_gate` is an option of `e2vts build`, and a key of `report.json`."""

    target: TargetProfile
    detector: str = DEFAULT_DETECTOR
    """A pretrained model's name, or the path of a model file."""
    recognizer: str = "crnn"
    alphabet: str | None = None
    """The recognizer's characters in class order, if its file does not hold them."""
    sparsity: float = 0.7
    """The fraction of each channel group's filters to remove, from 0 to 0.95."""
    detector_sparsity: float | None = None
    """Overrides `sparsity` for the detector, and unlike it also applies to an ONNX file."""
    recognizer_sparsity: float | None = None
    prune_by: Literal["error", "l1"] = "error"
    """How pruning chooses channels: by the output error after least squares, or by ℓ1 norm."""
    backend: str = "auto"
    """One of `BACKENDS`, or "auto" to choose for each model by its estimated cost on the target."""
    max_latency: float | None = None
    """The limit on a detection's estimated milliseconds, which then sets the detector's sparsity."""
    quantize: Literal["int8", "dynamic", "none"] = "int8"
    dct: Literal["auto", "off"] | float = "auto"
    """A number is the fraction of DCT frequencies to remove."""
    recover: float = 20.0
    """The maximum minutes of fine-tuning for each model."""
    size: int = 1920
    """The maximum long side of the detector's input, in pixels."""
    data: tuple[Path, ...] = ()
    max_drop: float = 5.0
    """The points (0 to 100) that a compiled model may score below its source."""
    test_words: int = 1000
    """The words in the recognizer's validation set, and in its test set. The detector gets half as many."""
    seed: int = 0
    enforce_gate: bool = True

    @property
    def is_gated(self) -> bool:
        """Whether a model that fails the gate fails the build. A `max_drop` of 100 allows anything."""
        return self.enforce_gate and self.max_drop < 100

    def has_own_sparsity(self, task: str) -> bool:
        """Return whether the model for `task`, "detector" or "recognizer", overrides `sparsity`."""
        return getattr(self, f"{task}_sparsity") is not None

    def get_sparsity(self, task: str) -> float:
        return getattr(self, f"{task}_sparsity") if self.has_own_sparsity(task) else self.sparsity
