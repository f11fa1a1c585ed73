"""Timing the networks on this machine, beside their estimates for the bundle's target."""

import math
import time
from collections.abc import Iterator

import numpy as np

from ..bundle.loader import Bundle
from ..filters.early_exit import compose_with_early_exit
from .counting import compute_inference_cycles
from .estimator import BoardEstimator

_MAX_RUN_COUNT = 5  # The minimum is reported, since the first run allocates.
_MAX_SECONDS = 2  # No further run starts after this long, which bounds the time under emulation.


def generate_timing_lines(bundle: Bundle) -> Iterator[str]:
    """Yield a line for a detection and one for a word, or none if the bundle has no estimates."""
    manifest = bundle.manifest
    estimator = BoardEstimator.from_manifest(manifest)
    if estimator is None:
        return
    machine = "" if estimator.is_this_machine() else " on this computer, which is not the target"
    for task, label in (("detector", "a 640x384 detection"), ("recognizer", "a word")):
        shape = manifest.models[task].spec.get_reference_shape()
        image = np.zeros(shape, np.uint8 if task == "detector" else np.float32)
        model = compose_with_early_exit(bundle.load_models(task, 1))
        deadline = time.monotonic() + _MAX_SECONDS
        seconds = math.inf
        for _ in range(_MAX_RUN_COUNT):
            start = time.monotonic()
            model({"image": image})
            seconds = min(seconds, time.monotonic() - start)
            if time.monotonic() > deadline:
                break
        cycles = compute_inference_cycles(manifest.model_costs[task].cycles[manifest.target.cpu], task, shape)
        low, typical, high = (1000 * value for value in estimator.estimate_core_seconds(cycles))
        yield (
            f"{label} on one core: measured {1000 * seconds:.1f} ms{machine}; "
            f"the estimate for {manifest.target.name} is {typical:.1f} ms ({low:.1f} to {high:.1f})"
        )
