"""Loading the model files that a build starts from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from e2vts.models.checkpoint import Checkpoint
from e2vts.models.importers import import_checkpoint
from e2vts.models.importers.description import get_description_path
from e2vts.models.registry import resolve_model_path
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.files import compute_sha256

from ..graph.onnx_import import import_onnx, list_weight_files
from .model import GraphModel, Task, TorchModel
from .results import SourceReport


@dataclass
class SourceModel:
    """A pretrained model's name or a model file. It is loaded on first use, which a cached build avoids."""

    task: Task
    name: str
    alphabet: str | None = None

    @cached_property
    def path(self) -> Path:
        return resolve_model_path(self.name)

    @cached_property
    def digest(self) -> str:
        return compute_sha256(self.path)

    @cached_property
    def companion_digests(self) -> list[str]:
        """The hashes of the TOML file beside the model, and of an ONNX file's external weights."""
        paths = [get_description_path(self.path), *(list_weight_files(self.path) if self.is_onnx else ())]
        return [compute_sha256(path) for path in paths if path.is_file()]

    @property
    def is_onnx(self) -> bool:
        return self.path.suffix.lower() == ".onnx"

    @cached_property
    def checkpoint(self) -> Checkpoint | None:
        """None for an ONNX file."""
        return None if self.is_onnx else import_checkpoint(self.path, self.alphabet)

    @cached_property
    def model(self) -> TorchModel | GraphModel:
        """The loaded model. Raises `E2vtsError` if the file is invalid or holds a model for another task."""
        checkpoint = self.checkpoint
        model: TorchModel | GraphModel
        if checkpoint:
            model = TorchModel(
                architecture=checkpoint.architecture, spec=checkpoint.spec, network=checkpoint.network
            )
        else:
            architecture, spec, graph = import_onnx(self.path, self.alphabet)
            model = GraphModel(architecture=architecture, spec=spec, graph=graph)
        if model.task != self.task:
            raise E2vtsError(f"--{self.task} {self.name} is a {model.task}, not a {self.task}")
        return model

    @property
    def trained_sparsities(self) -> list[float]:
        """The sparsities of the checkpoint's nested slices, in ascending order."""
        return sorted(self.checkpoint.slices) if self.checkpoint else []

    def build_report(self) -> SourceReport:
        return SourceReport(self.path.name, self.digest, self.trained_sparsities)
