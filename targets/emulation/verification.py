"""Comparing a bundle's output on its emulated target with its output on the host."""

import json
from collections.abc import Sequence
from pathlib import Path

from e2vts.runtime.bundle.comparison import Comparison, compare_records
from e2vts.runtime.bundle.selftest import SAMPLES_DIRECTORY
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.inputs import expand_input_paths, spot_input
from e2vts.runtime.io.records import build_record
from e2vts.runtime.spotter import Spotter

from .qemu import run_bundle


def verify_bundle(bundle_directory: Path, inputs: Sequence[Path] = ()) -> Comparison:
    """Read `inputs`, by default the bundle's samples, on the host and on the target; compare the records."""
    spotter = Spotter(bundle_directory, threads=1)
    if spotter.bundle.is_models_only:
        raise E2vtsError(f"{bundle_directory} holds only models; verify a whole bundle")
    if damaged_files := spotter.bundle.find_damaged_files():
        raise E2vtsError(f"{bundle_directory / damaged_files[0]} is damaged or missing")
    paths = inputs or [bundle_directory / SAMPLES_DIRECTORY]
    locations = expand_input_paths([str(path.absolute()) for path in paths])
    expected = [
        build_record(location, word) for location in locations for word in spot_input(spotter, location)
    ]
    target = spotter.bundle.manifest.target
    result = run_bundle(bundle_directory, target, ["spot", "--threads", "1", "--format", "jsonl", *locations])
    if result.returncode:
        error_lines = result.stderr.strip().splitlines() or [f"exit status {result.returncode}"]
        raise E2vtsError(f"the bundle failed on {target.cpu}: {error_lines[-1]}")
    actual = [json.loads(line) for line in result.stdout.splitlines()]
    if not expected and not actual:
        raise E2vtsError("neither the host nor the target read any word; give inputs that contain text")
    return compare_records(expected, actual, spotter.options.min_confidence)
