"""Comparing a converted model's outputs with those of the model that it was converted from."""

from collections.abc import Iterable, Mapping

import numpy as np

from e2vts.runtime.backends import Model
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.specs import DetectorSpec

from ..pipeline.datasets import BuildDatasets
from ..pipeline.model import ModelSpec

FLOAT_TOLERANCE = 2e-3
"""Relative mean absolute error. Empirical: far above float32 rounding, far below a wrong operator's."""

_MIN_MAGNITUDE = 0.1  # Keeps the tolerance of an output that is nearly zero from vanishing.
_EXTRA_ROWS = 64  # Pixels: a multiple of every detector's stride.


def build_parity_inputs(datasets: BuildDatasets, spec: ModelSpec) -> list[np.ndarray]:
    """Return two inputs that differ in each free dimension, since an exporter may silently fix one."""
    first, second = datasets.build_calibration_inputs(spec, 2, "agreement")
    if isinstance(spec, DetectorSpec):
        wider = np.concatenate([first, second], axis=2)
        return [first, np.concatenate([wider, wider[:, :_EXTRA_ROWS]], axis=1)]
    return [first, second if spec.width else np.concatenate([first, second], axis=3)]


def check_output_parity(
    model: Model, reference: Model, images: Iterable[np.ndarray], tolerances: Mapping[str, float], name: str
) -> None:
    """Raise `E2vtsError` if an output of `model` differs from that of `reference` on any of `images`.

    `tolerances` gives, for each output to check, the maximum mean absolute error as a fraction of the
    reference's mean magnitude. `name` describes `model` in the message.
    """
    for image in images:
        actual_outputs = model({"image": image})
        expected_outputs = reference({"image": image})
        for output, tolerance in tolerances.items():
            actual = actual_outputs[output]
            expected = expected_outputs[output]
            prefix = f"{name} parity check failed for output {output!r} with input shape {image.shape}"
            if actual.shape != expected.shape:
                raise E2vtsError(f"{prefix}: shape is {actual.shape}, expected {expected.shape}")
            error = np.abs(actual - expected).mean()
            max_error = tolerance * max(np.abs(expected).mean(), _MIN_MAGNITUDE)
            if not error <= max_error:  # Also true for NaN.
                raise E2vtsError(
                    f"{prefix}: mean absolute error {error:.3g} exceeds tolerance {max_error:.3g}"
                )
