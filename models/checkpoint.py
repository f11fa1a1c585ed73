"""Checkpoints: safetensors files with the architecture in their metadata. See docs/formats.md."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from e2vts.runtime.errors import E2vtsError, format_error_line
from e2vts.runtime.io.files import write_atomically
from e2vts.runtime.specs import DetectorSpec, RecognizerSpec

from .networks import Network
from .registry import ARCHITECTURES

FORMAT_VERSION = 1
_SCALE_SUFFIX = ":scale"
_MIN_QUANTIZED_ELEMENTS = 4096
"""Smaller tensors stay float32 in an 8-bit checkpoint, since int8 would save under 12 KB each."""


class TrainingRecord(TypedDict, total=False):
    """One training stage in a checkpoint's history. Older checkpoints lack some keys."""

    sparsity: float
    wider: Sequence[float]
    """Sparsities of the wider slices that were trained jointly."""
    device: str
    seconds: float
    cpu_seconds: float
    examples: int
    processes: int
    metric: str
    curve: list[list[float]]
    """Pairs of an example count and the held-out `metric` at that point."""


@dataclass
class Checkpoint:
    """A network with its input and output spec, nested slices and training history."""

    network: Network
    spec: DetectorSpec | RecognizerSpec
    slices: dict[float, dict[str, Tensor]] = field(default_factory=dict)
    """For each sparsity that was trained as a nested slice, its own batch-norm tensors."""
    history: list[TrainingRecord] = field(default_factory=list)
    """One entry for each training run that went into the weights."""

    @property
    def architecture(self) -> str:
        return next(
            name for name, entry in ARCHITECTURES.items() if type(self.network) is entry.network_class
        )


def save_checkpoint(checkpoint: Checkpoint, path: Path, *, eight_bit: bool = False) -> None:
    """Write `checkpoint` atomically. With `eight_bit`, store large weights as per-filter int8."""
    tensors = {}
    for name, tensor in checkpoint.network.state_dict().items():
        if eight_bit and tensor.dim() > 1 and tensor.numel() >= _MIN_QUANTIZED_ELEMENTS:
            scale = tensor.abs().amax(tuple(range(1, tensor.dim())), keepdim=True) / 127
            tensors[name + _SCALE_SUFFIX] = scale
            tensor = (tensor / scale.clamp_min(1e-30)).round().to(torch.int8)
        tensors[name] = tensor
    for sparsity, norms in checkpoint.slices.items():
        tensors |= {f"slice/{sparsity}/{name}": tensor for name, tensor in norms.items()}
    description = {
        "version": FORMAT_VERSION,
        "architecture": checkpoint.architecture,
        "options": checkpoint.network.options,
        "widths": checkpoint.network.widths,
        "spec": asdict(checkpoint.spec),
        "history": checkpoint.history,
    }
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, save(tensors, {"e2vts": json.dumps(description)}))


def load_checkpoint(path: Path) -> Checkpoint:
    """Load an e2vts checkpoint on the CPU in evaluation mode; raise `E2vtsError` if it is invalid."""
    try:
        with safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get("e2vts")
        if text is None:
            raise E2vtsError(f"{path}: not an e2vts checkpoint: its metadata has no 'e2vts' key")
        description = json.loads(text)
        if description["version"] > FORMAT_VERSION:
            raise E2vtsError(f"{path}: made by a newer e2vts (format {description['version']})")
        return _build_checkpoint(description, load_file(path))
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = format_error_line(error)[:200]
        raise E2vtsError(f"{path}: damaged checkpoint ({cause})") from None


def _build_checkpoint(description: dict[str, Any], tensors: dict[str, Tensor]) -> Checkpoint:
    state: dict[str, Tensor] = {}
    slices: dict[float, dict[str, Tensor]] = {}
    for name, tensor in tensors.items():
        if name.startswith("slice/"):
            _, sparsity, key = name.split("/")
            slices.setdefault(float(sparsity), {})[key] = tensor
        elif not name.endswith(_SCALE_SUFFIX):
            state[name] = tensor * tensors[name + _SCALE_SUFFIX] if tensor.dtype == torch.int8 else tensor
    # The meta device allocates nothing, so corrupt widths cannot exhaust memory.
    with torch.device("meta"):
        network_class = ARCHITECTURES[description["architecture"]].network_class
        network = network_class(description["widths"], **description["options"])
    network.load_state_dict(state, assign=True)
    spec_type = DetectorSpec if network.task == "detector" else RecognizerSpec
    return Checkpoint(network.eval(), spec_type(**description["spec"]), slices, description["history"])
