"""Stage III: a detector split into a head and a tail, which runs only where the head finds text."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..backends import DetectorModel, Model, Tensors
from ..geometry.regions import Region, intersect_regions

EVIDENCE = "evidence"
"""The head's output of SVM decision values (1, 1, rows, columns), which are positive for text."""
TAIL_SIZE = "tail size"
"""An output that is present if the tail ran on a part of the input: its width and height in pixels."""

_CROP_SLACK = 0.6  # SVM margins below the threshold at which a cell still gets the tail; empirical.
_CROP_CONTEXT = 64  # Input pixels around those cells. With 32, faint words were lost.


def compose_with_early_exit(
    parts: Sequence[Model], threshold: float = -math.inf, side_multiple: int = 32
) -> DetectorModel:
    """Compose a head and a tail into one model; a single part is returned unchanged.

    The composition returns None, without running the tail, if no decision value exceeds `threshold`.
    Otherwise the tail runs around the cells with evidence, in steps of `side_multiple` input pixels,
    and its maps are zero elsewhere.
    """
    if len(parts) == 1:
        return parts[0]
    head, tail = parts

    def run_model(inputs: Tensors) -> Tensors | None:
        features = head(inputs)
        evidence = features.pop(EVIDENCE)[0, 0]
        if evidence.max() <= threshold:
            return None
        bounds = Region.from_image(inputs["image"][0])
        region = _find_evidence_region(evidence > threshold - _CROP_SLACK, bounds, side_multiple)
        if region == bounds:
            return tail(features)
        maps = tail({name: _crop_features(value, region, bounds) for name, value in features.items()})
        maps = {name: _pad_map(value, region, bounds) for name, value in maps.items()}
        return maps | {TAIL_SIZE: np.array([region.width, region.height])}

    return run_model


def _find_evidence_region(is_text: np.ndarray, bounds: Region, multiple: int) -> Region:
    """Return the input pixels around the cells of `is_text`, extended to multiples of `multiple`."""
    x, y, width, height = cv2.boundingRect(is_text.view(np.uint8))
    x_stride, y_stride = bounds.width // is_text.shape[1], bounds.height // is_text.shape[0]
    starts = ((start - _CROP_CONTEXT) // multiple for start in (x * x_stride, y * y_stride))
    ends = (
        math.ceil((end + _CROP_CONTEXT) / multiple)
        for end in ((x + width) * x_stride, (y + height) * y_stride)
    )
    return intersect_regions(Region(*(multiple * index for index in (*starts, *ends))), bounds)


def _scale_region(region: Region, bounds: Region, row_count: int, column_count: int) -> tuple[slice, slice]:
    """Return the rows and columns that cover `region`, in a map of `bounds`. A pooled 1x1 map stays whole."""
    return (
        slice(region.top * row_count // bounds.height, math.ceil(region.bottom * row_count / bounds.height)),
        slice(
            region.left * column_count // bounds.width, math.ceil(region.right * column_count / bounds.width)
        ),
    )


def _crop_features(features: np.ndarray, region: Region, bounds: Region) -> np.ndarray:
    """Return the part of `features` (1, rows, columns, channels) that describes `region`."""
    rows, columns = _scale_region(region, bounds, *features.shape[1:3])
    return np.ascontiguousarray(features[:, rows, columns])


def _pad_map(values: np.ndarray, region: Region, bounds: Region) -> np.ndarray:
    """Return the map of `bounds` that holds `values` (1, channels, rows, columns) in `region`."""
    size = values.shape[2] * bounds.height // region.height, values.shape[3] * bounds.width // region.width
    rows, columns = _scale_region(region, bounds, *size)
    padded = np.zeros((*values.shape[:2], *size), values.dtype)
    padded[:, :, rows, columns] = values
    return padded
