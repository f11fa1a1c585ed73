"""A whole build. This module defers its heavy imports, so that compiling the kernels overlaps them."""

import logging
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from e2vts.models.data.alphabets import read_alphabet
from e2vts.runtime.bundle.directory import BundleDirectory
from e2vts.runtime.errors import E2vtsError
from e2vts.targets.profiles import load_target
from e2vts.targets.toolchain.kernel_compiler import build_kernel_library
from e2vts.targets.toolchain.libraries import install_device_libraries

from .packaging.archive import write_archive
from .packaging.output_directory import open_previous_bundle, replace_directory_atomically
from .settings import BuildSettings
from .threads import get_thread_count, limit_threads

if TYPE_CHECKING:
    from .pipeline.model import Task
    from .pipeline.results import CompilationResult

logger = logging.getLogger("e2vts")

_RUNTIME_MEMORY_MB = 250  # Empirical: the runtime's resident size without models.
_WEIGHT_COPY_COUNT = 3  # While loading: the file, the graph and the packed weights.


class BuildOutput(NamedTuple):
    path: Path
    """The bundle's directory, or a sweep's page."""
    summary: str
    """The tables of measurements, for a terminal."""


def execute_build(
    *,
    target: str,
    os_release: str,
    output: Path | None,
    alphabet: str | None,
    threads: int | None,
    archive: bool,
    models_only: bool,
    sweep: bool,
    **fields: Any,
) -> BuildOutput:
    """Run a build or a sweep from the parsed options of `e2vts build`. `fields` go to `BuildSettings`."""
    profile = load_target(target, os_release)
    settings = BuildSettings(profile, alphabet=alphabet and read_alphabet(alphabet), **fields)
    output = output or Path("dist") / (f"{profile.name}-models" if models_only else profile.name)
    _check_writable(output.resolve().parent)
    with limit_threads(threads):
        if sweep:
            from .sweep import format_sweep_summary, run_sweep

            page_path = output if output.suffix == ".html" else output.with_name(f"{output.name}-sweep.html")
            points = run_sweep(settings, page_path)
            logger.info("wrote %s", page_path)
            return BuildOutput(page_path, format_sweep_summary(points, profile))
        results = run_build(settings, output, models_only)
    from .report.build import format_build_summary

    size = sum(path.stat().st_size for path in output.rglob("*") if path.is_file())
    logger.info(
        "wrote %s (build %s, %.1f MB); its report is %s",
        output,
        BundleDirectory(output).build_id,
        size / 1e6,
        output / "report.html",
    )
    if archive:
        archive_path = write_archive(output.resolve())
        logger.info("wrote %s (%.1f MB)", archive_path, archive_path.stat().st_size / 1e6)
    return BuildOutput(output, format_build_summary(results, profile))


def run_build(
    settings: BuildSettings, output_directory: Path, models_only: bool = False
) -> dict[Task, CompilationResult]:
    """Write a bundle to `output_directory`, which is unchanged if the build fails or is killed.

    With `models_only`, the runtime and its libraries are left out.
    """
    open_previous_bundle(output_directory)
    logger.info("preparing the libraries and kernels for %s", settings.target.name)
    with ThreadPoolExecutor(1) as executor:
        toolchain = executor.submit(_prepare_toolchain, settings)
        if get_thread_count() == 1:
            toolchain.result()
        from .packaging.bundle_writer import write_bundle
        from .pipeline.manager import compile_models

        # A failure of the toolchain is raised before the passes, which can take minutes.
        results = compile_models(settings, before_passes=toolchain.result)
    _warn_if_memory_is_insufficient(results, settings)
    logger.info("packing")
    with replace_directory_atomically(output_directory) as staging_directory:
        write_bundle(staging_directory, results, settings, models_only)
    return results


def _prepare_toolchain(settings: BuildSettings) -> None:
    build_kernel_library(settings.target)
    # With "auto", the choice is not known yet. Any other library is installed when the bundle is written.
    install_device_libraries(settings.target, "onnx" if settings.backend == "auto" else settings.backend)


def _check_writable(directory: Path) -> None:
    """Raise `E2vtsError` unless files can be created in `directory` or its nearest existing parent."""
    existing = next(path for path in (directory, *directory.parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise E2vtsError(f"cannot write --output in {existing}: {error.strerror}") from None


def _warn_if_memory_is_insufficient(
    results: Mapping[Task, CompilationResult], settings: BuildSettings
) -> None:
    parameter_count = sum(result.metrics[-1].parameters for result in results.values())
    bytes_per_parameter = 1 if settings.quantize == "int8" else 4
    required_mb = _RUNTIME_MEMORY_MB + _WEIGHT_COPY_COUNT * parameter_count * bytes_per_parameter / 1e6
    if required_mb > settings.target.memory_mb:
        logger.warning(
            "these models need roughly %d MB, but %s has %d MB; raise --sparsity",
            required_mb,
            settings.target.name,
            settings.target.memory_mb,
        )
