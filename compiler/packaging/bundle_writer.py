"""Writing the contents of a bundle."""

import hashlib
import json
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import e2vts.runtime
from e2vts.models.synthetic.vocabulary import list_common_words
from e2vts.runtime.bundle.manifest import MANIFEST_NAME, KernelEntry, Manifest, ModelEntry
from e2vts.runtime.coded_model import MAGIC
from e2vts.runtime.io.files import compute_sha256
from e2vts.runtime.kernels import compute_source_digest
from e2vts.runtime.preflight import FORMAT_VERSION
from e2vts.runtime.text.vocabulary import encode_vocabulary
from e2vts.targets.costs import create_estimator
from e2vts.targets.profiles import TargetProfile
from e2vts.targets.toolchain.kernel_compiler import build_kernel_library
from e2vts.targets.toolchain.libraries import compile_bytecode, install_device_libraries
from e2vts.targets.toolchain.run_script import RUN_TEMPLATE

from ..pipeline.model import Task
from ..pipeline.results import CompilationResult
from ..report.build import write_report
from ..settings import BuildSettings
from .selftest_writer import record_answers, write_samples

_KERNEL_LIBRARY = "lib/kernels.so"
_VOCABULARY_FILE = "models/vocabulary.bin"


def write_bundle(
    directory: Path, results: Mapping[Task, CompilationResult], settings: BuildSettings, models_only: bool
) -> None:
    """Fill the empty `directory`, and record its self-test answers by running it on this host."""
    backends = [result.model.backend for result in results.values()]
    estimator = create_estimator(settings.target)
    manifest = Manifest(
        format=FORMAT_VERSION,
        e2vts=e2vts.runtime.__version__,
        runtime=_write_runtime(directory, settings.target, backends),
        target=settings.target,
        backend=results["detector"].model.backend,
        size=settings.size,
        kernels=KernelEntry(_KERNEL_LIBRARY, compute_source_digest()),
        models={task: _write_model(directory, result) for task, result in results.items()},
        files={},
        core_cost=estimator.core if estimator else None,
    )
    if not manifest.recognizer_spec.reads_lines:  # The prior is for single words, not lines.
        (directory / _VOCABULARY_FILE).write_bytes(encode_vocabulary(list_common_words()))
        manifest = replace(manifest, vocabulary=_VOCABULARY_FILE)
    write_samples(directory)
    write_report(directory, results, settings)
    manifest = _write_manifest(directory, manifest)
    record_answers(directory, results, require_words=settings.is_gated)
    _write_manifest(directory, manifest)
    if models_only:  # The manifest still lists the runtime's files, which the device must already have.
        shutil.rmtree(directory / "lib")
        (directory / "run").unlink()


def _hash_files(directory: Path, known_digests: Mapping[str, str]) -> dict[str, str]:
    """Return the SHA-256 of each file by relative path, except for bytecode and the manifest."""
    paths = (path for path in sorted(directory.rglob("*")) if path.is_file() and path.suffix != ".pyc")
    names = (str(path.relative_to(directory)) for path in paths)
    return {
        name: known_digests.get(name) or compute_sha256(directory / name)
        for name in names
        if name != MANIFEST_NAME
    }


def _write_manifest(directory: Path, manifest: Manifest) -> Manifest:
    """Add the directory's unlisted files to `manifest`, write it, and return it."""
    manifest = replace(manifest, files=_hash_files(directory, manifest.files))
    (directory / MANIFEST_NAME).write_text(json.dumps(manifest.to_json(), indent=1))
    return manifest


def _write_runtime(directory: Path, target: TargetProfile, backends: Sequence[str]) -> str:
    """Write `lib` and `run`, and return the runtime ID, a hash of both."""
    libraries = install_device_libraries(target, *backends)
    package = directory / "lib/e2vts"
    shutil.copytree(libraries, directory / "lib")
    shutil.copytree(
        e2vts.runtime.__path__[0], package / "runtime", ignore=shutil.ignore_patterns("__pycache__")
    )
    shutil.copy(build_kernel_library(target), directory / _KERNEL_LIBRARY)
    (package / "__init__.py").touch()  # A regular package, which no other e2vts on sys.path can extend.
    compile_bytecode(package, target)
    template = RUN_TEMPLATE.read_text()
    python = shlex.quote(str(Path(sys.executable).resolve())) if target.is_host else "python3"
    kernel_digest = compute_sha256(directory / _KERNEL_LIBRARY)
    parts = libraries.name, _hash_files(package, {}), kernel_digest, template, python
    runtime_id = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
    (directory / "run").write_text(template.replace("@PYTHON@", python).replace("@RUNTIME@", runtime_id))
    (directory / "run").chmod(0o755)
    return runtime_id


def _write_model(directory: Path, result: CompilationResult) -> ModelEntry:
    model = result.model
    (directory / "models").mkdir(exist_ok=True)
    part_suffixes = ("",) if len(model.files) == 1 else ("-head", "-tail")
    names = []
    for part_suffix, content in zip(part_suffixes, model.files, strict=True):
        coding_suffix = ".dct" if content.startswith(MAGIC) else ""
        name = f"models/{model.task}{part_suffix}.{model.backend}{coding_suffix}"
        (directory / name).write_bytes(content)
        names.append(name)
    metadata = result.merge_reports()
    for key in ("filters", "whole_groups"):  # Long, and needed only by the report.
        metadata.pop(key, None)
    return ModelEntry(model.architecture, model.spec, names, metadata, model.backend, result.cost)
