"""The schema of `manifest.json`. Field names are its keys, which docs/formats.md describes."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, TypeVar

from ..backends import BackendSettings
from ..cost.tables import CoreCost, ModelCost
from ..specs import DetectorSpec, RecognizerSpec

MANIFEST_NAME = "manifest.json"

T = TypeVar("T")

_SPEC_TYPES: dict[str, type[DetectorSpec | RecognizerSpec]] = {
    "detector": DetectorSpec,
    "recognizer": RecognizerSpec,
}


@dataclass(frozen=True)
class TargetProfile:
    """The device that a bundle is built for."""

    name: str
    cpu: str
    """LLVM's name for the core."""
    os: str
    """A release of Raspberry Pi OS, or "host"."""
    python: str
    """Major and minor version."""
    description: str = ""
    system: str = "Linux"
    """As `platform.system` returns it."""
    machine: str = "aarch64"
    """As `platform.machine` returns it."""
    features: list[str] = field(default_factory=lambda: ["fp", "asimd"])
    """The flags in /proc/cpuinfo that the kernels require."""
    memory_mb: int = 1024
    threads: int = 4
    weight_bits: int = 8
    """7 where the CPU's int8 multiply-add saturates on 8-bit weights, as on x86 without VNNI."""
    power: dict[str, float] = field(default_factory=lambda: {"idle_watts": 2.7, "core_watts": 0.9})
    clock_mhz: int = 1500

    @property
    def is_host(self) -> bool:
        return self.os == "host"

    def get_backend_settings(self, threads: int) -> BackendSettings:
        """Return the settings with which this target's models give exact results on any CPU."""
        return BackendSettings(threads, full_range_weights=self.weight_bits == 8)


@dataclass(frozen=True)
class KernelEntry:
    """The shared library of compiled kernels."""

    file: str
    digest: str
    """The result of `kernels.compute_source_digest` when the library was built."""


@dataclass(frozen=True)
class ModelEntry:
    """A detector or a recognizer."""

    architecture: str
    spec: DetectorSpec | RecognizerSpec
    files: list[str]
    """One model, or the head and tail of a split detector."""
    made: dict[str, Any]
    """Provenance and scores from the build, which the runtime does not interpret."""
    backend: str | None = None
    """Overrides `Manifest.backend`."""
    cost: ModelCost | None = None


@dataclass(frozen=True)
class Manifest:
    """A bundle's description. Paths are relative to the bundle's directory."""

    format: int
    e2vts: str
    """The version that built the bundle."""
    runtime: str
    """Identifies the contents of `run` and `lib`."""
    target: TargetProfile
    backend: str
    size: int
    """The default of `Options.size`."""
    kernels: KernelEntry
    models: dict[str, ModelEntry]
    """By task: "detector" and "recognizer"."""
    files: dict[str, str]
    """The SHA-256 digest of each file."""
    core_cost: CoreCost | None = None
    """The cost table of the target's core, if one was shipped."""
    vocabulary: str | None = None
    """The file of the words that the recognizer favors."""

    @property
    def model_costs(self) -> dict[str, ModelCost]:
        """The cost of each model by task. Empty for a bundle that was built without cost tables."""
        return {task: entry.cost for task, entry in self.models.items() if entry.cost}

    def get_backend(self, task: str) -> str:
        """Return the backend of the model for `task`."""
        return self.models[task].backend or self.backend

    @property
    def detector_spec(self) -> DetectorSpec:
        spec = self.models["detector"].spec
        assert isinstance(spec, DetectorSpec)
        return spec

    @property
    def recognizer_spec(self) -> RecognizerSpec:
        spec = self.models["recognizer"].spec
        assert isinstance(spec, RecognizerSpec)
        return spec

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Manifest":
        """Convert parsed JSON. Raises `KeyError` or `TypeError` if it is not a manifest."""
        models = {}
        for task, spec_type in _SPEC_TYPES.items():
            entry = data["models"][task]
            # An unknown key in a spec would change how the model is run, so it is an error.
            spec = spec_type(**entry["spec"])
            cost = entry.get("cost") and _parse_fields(ModelCost, entry["cost"])
            models[task] = _parse_fields(ModelEntry, entry | {"spec": spec, "cost": cost})
        target = _parse_fields(TargetProfile, data["target"])
        kernels = _parse_fields(KernelEntry, data["kernels"])
        core_cost = data.get("core_cost") and _parse_fields(CoreCost, data["core_cost"])
        records = {"target": target, "kernels": kernels, "models": models, "core_cost": core_cost}
        return _parse_fields(cls, data | records)

    def to_json(self) -> dict[str, Any]:
        """Return the JSON-serializable form, with only the fields of `TargetProfile` under `target`."""
        data = asdict(self)
        data["target"] = {item.name: data["target"][item.name] for item in fields(TargetProfile)}
        return data


def _parse_fields(record_type: type[T], data: dict[str, Any]) -> T:
    """Construct the dataclass `record_type` from the keys of `data` that are its fields."""
    names = [item.name for item in fields(record_type)]  # type: ignore[arg-type]
    return record_type(**{name: data[name] for name in names if name in data})
