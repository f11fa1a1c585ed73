"""The failures that an evaluation reports to its caller."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from e2vts.runtime.geometry.quads import pad_quads
from e2vts.runtime.geometry.regions import Region, compute_bounding_region
from e2vts.runtime.imaging.drawing import GREEN, RED, draw_annotations

_CROP_MARGIN = 0.8
"""Context around a failure, as a fraction of its height."""


class Failure(NamedTuple):
    """A word that was missed or misread, or a false positive."""

    severity: float
    """From 0 to about 2; only for ranking."""
    source: str
    label: str
    """Empty for a false positive."""
    prediction: str
    """Empty for a missed word."""
    render_image: Callable[[], np.ndarray]
    """Returns a BGR image of the failure. Most failures are never rendered."""


FailureCallback = Callable[[Failure], object]


def render_failure_crop(
    image: np.ndarray, label_quads: list[np.ndarray], predicted_quads: list[np.ndarray]
) -> np.ndarray:
    """Crop `image` around the quads, and draw the labels in green and the predictions in red."""
    bounds = Region.from_image(image)
    corners = pad_quads(np.array([*label_quads, *predicted_quads]), _CROP_MARGIN).reshape(-1, 2)
    region = compute_bounding_region(corners, bounds)
    left, top, right, bottom = region if region.area else bounds
    crop = image[top:bottom, left:right]
    for quads, color in ((label_quads, GREEN), (predicted_quads, RED)):
        crop = draw_annotations(crop, ((quad - (left, top), "") for quad in quads), color)
    return crop
