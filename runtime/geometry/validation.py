"""Checking the quads that a caller supplies."""

import numpy as np
from numpy.typing import ArrayLike

from ..errors import E2vtsError
from .quads import compute_heights, compute_widths, make_empty_quads
from .regions import Region

_MAX_SIDE_RATIO = 4  # A quad's side / the image's long side; bounds the memory of its crop.
_EXPECTED_SHAPE = "quads must have the shape (N, 4, 2), four x,y corners for each box"


def validate_quads(values: ArrayLike, bounds: Region) -> np.ndarray:
    """Return `values`, (N, 4, 2) or one quad (4, 2), as a new float32 array (N, 4, 2).

    Raises:
        E2vtsError: The shape is another, or a quad is not finite, is not clockwise, is smaller than a
            pixel, or is far larger than `bounds`.
    """
    try:
        array = np.asarray(values)
    except (TypeError, ValueError):
        raise E2vtsError(f"{_EXPECTED_SHAPE}, not rows of different lengths") from None
    if array.shape[:1] == (0,):
        return make_empty_quads()
    if array.dtype.kind not in "iuf":
        raise E2vtsError(f"quads must be numbers, not {array.dtype} values")
    if array.ndim > 3 or array.shape[-2:] != (4, 2):
        raise E2vtsError(f"{_EXPECTED_SHAPE}, not {array.shape}")
    quads = array.astype(np.float64).reshape(-1, 4, 2)
    _require_all(
        np.all(np.abs(quads) < 2**31, axis=(1, 2)), quads, "has a coordinate that is not a pixel position"
    )
    sides = np.stack([compute_widths(quads), compute_heights(quads)])
    _require_all(sides.min(0) >= 1, quads, "is smaller than a pixel, or has crossing edges")
    max_side = _MAX_SIDE_RATIO * max(bounds.width, bounds.height)
    _require_all(
        sides.max(0) <= max_side, quads, f"is far larger than the {bounds.width}x{bounds.height} image"
    )
    edges = np.roll(quads, -1, axis=1) - quads
    next_edges = np.roll(edges, -1, axis=1)
    turns = edges[..., 0] * next_edges[..., 1] - edges[..., 1] * next_edges[..., 0]
    # A simple clockwise quad turns clockwise at three corners or more.
    _require_all((turns > 0).sum(1) >= 3, quads, "must have its corners in clockwise order")
    return quads.astype(np.float32)


def _require_all(is_valid: np.ndarray, quads: np.ndarray, description: str) -> None:
    if not is_valid.all():
        index = int(is_valid.argmin())
        raise E2vtsError(f"quads[{index}] {description}: {quads[index].round(2).tolist()}")
