"""The architectures and their pretrained weights.

Importing this module does not import torch, so command-line help can list its entries.
"""

import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.specs import DetectorSpec, RecognizerSpec

from .data.alphabets import LATIN_ALPHABET

if TYPE_CHECKING:
    from .networks import Network
    from .training.tasks.base import TaskFactory

WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"
DEFAULT_DETECTOR = "east-lite"
"""The pretrained detector of a default build, which also finds the words for self-training."""
DEFAULT_WIDTH_MULTIPLIER = 0.375
"""Filter count of the pretrained CE-Text relative to the paper's."""
DEFAULT_LEARNING_RATE = 2.5e-3
"""Peak learning rate when training from random weights; empirical."""
FINE_TUNING_LEARNING_RATE = 3e-4
"""Peak learning rate when training from a checkpoint; empirical."""


@dataclass(frozen=True)
class NetworkOptions:
    """The user's choices for a new network. Each architecture reads those that apply to it."""

    alphabet: str = LATIN_ALPHABET
    width_multiplier: float = DEFAULT_WIDTH_MULTIPLIER
    attention: bool = True


@dataclass(frozen=True)
class Architecture:
    """A network and how it is trained. Classes are named by `module:class` and imported on use."""

    network_reference: str
    """Relative to `models.networks`."""
    task_reference: str
    """Relative to `models.training.tasks`. Distillation also takes its inputs from this task."""
    default_spec: DetectorSpec | RecognizerSpec | None = None
    """The spec of a new checkpoint, or None if the architecture can only be imported."""

    @property
    def network_class(self) -> type[Network]:
        return pkgutil.resolve_name(f"{__package__}.networks.{self.network_reference}")

    @property
    def task_class(self) -> TaskFactory:
        return pkgutil.resolve_name(f"{__package__}.training.tasks.{self.task_reference}")

    @property
    def is_trainable(self) -> bool:
        return self.default_spec is not None


ARCHITECTURES = {
    "east": Architecture("east:East", "east:EastTask", DetectorSpec("east")),
    "east-lite": Architecture("east:EastLite", "east:EastTask", DetectorSpec("east")),
    "crnn": Architecture(
        "crnn:Crnn",
        "recognition:RecognitionTask",
        RecognizerSpec(width_scale=0.8, extra_width=20, end_margin=0.14, is_word_model=True),
    ),
    "ce-text": Architecture(
        "ce_text:CeText",
        "ce_text:CeTextTask",
        DetectorSpec("grid", threshold=0.2, min_score=0.4, side_multiple=64),
    ),
    "east-vgg": Architecture("published_east:VggEast", "detection:DetectionTask"),
    "east-fots": Architecture("published_east:FotsEast", "detection:DetectionTask"),
}
"""Every architecture, by the name that checkpoints store."""
TRAINABLE_ARCHITECTURES = tuple(name for name, entry in ARCHITECTURES.items() if entry.is_trainable)


class DetectorCapabilities(NamedTuple):
    """What a detector's boxes can represent."""

    supports_rotation: bool = True
    output_granularity: Literal["word", "line"] = "word"


_CAPABILITIES_BY_DECODER = {
    "grid": DetectorCapabilities(supports_rotation=False),
    "db": DetectorCapabilities(output_granularity="line"),
}


def get_capabilities(spec: DetectorSpec) -> DetectorCapabilities:
    """Return the capabilities of a detector's output head, so that imported ONNX graphs have them too."""
    return _CAPABILITIES_BY_DECODER.get(spec.decoder, DetectorCapabilities())


def resolve_model_path(name: str) -> Path:
    """Return the checkpoint of the pretrained model `name`, or else the existing file `name`."""
    pretrained = {file.stem: file for file in sorted(WEIGHTS_DIRECTORY.glob("*.safetensors"))}
    if name in pretrained:
        return pretrained[name]
    if not Path(name).is_file():
        raise E2vtsError(f"{name}: no such file, and not one of the shipped models ({', '.join(pretrained)})")
    return Path(name)
