"""Quads and rotated boxes.

A quad is a float array (..., 4, 2) of x and y in pixels, clockwise from the text's top left. An rbox
is a float array (..., 5): center x, center y, width, height and clockwise angle in radians.
"""

import numpy as np
from numpy.typing import ArrayLike

VERTICAL_TEXT_RATIO = 1.3
"""Height / width above which a box is taken to hold text rotated by a quarter turn; empirical."""

_CORNER_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], np.float32)


def as_float32(values: ArrayLike) -> np.ndarray:
    """Convert `values` to a float32 array, without a copy if it is one."""
    return np.asarray(values, np.float32)


def make_empty_quads() -> np.ndarray:
    """Return a float32 array (0, 4, 2)."""
    return np.zeros((0, 4, 2), np.float32)


def make_axis_aligned_quad(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    """Return the quad (4, 2) of an axis-aligned rectangle."""
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float32)


def convert_rboxes_to_quads(rboxes: np.ndarray) -> np.ndarray:
    """Return the float32 corners (..., 4, 2) of `rboxes` (..., 5)."""
    x, y, width, height, angle = (rboxes[..., index, None] for index in range(5))
    u = _CORNER_SIGNS[:, 0] * width / 2
    v = _CORNER_SIGNS[:, 1] * height / 2
    cos, sin = np.cos(angle), np.sin(angle)
    corners = np.stack([x + u * cos - v * sin, y + u * sin + v * cos], axis=-1)
    return corners.astype(np.float32)


def convert_quads_to_rboxes(quads: np.ndarray) -> np.ndarray:
    """Return the smallest rboxes (..., 5) that enclose `quads` and follow their reading direction."""
    direction = quads[..., 1, :] + quads[..., 2, :] - quads[..., 0, :] - quads[..., 3, :]
    angle = np.arctan2(direction[..., 1], direction[..., 0])
    cos, sin = np.cos(angle), np.sin(angle)
    # u runs along the reading direction, and v is perpendicular to it.
    u = quads[..., 0] * cos[..., None] + quads[..., 1] * sin[..., None]
    v = quads[..., 1] * cos[..., None] - quads[..., 0] * sin[..., None]
    center_u = (u.max(-1) + u.min(-1)) / 2
    center_v = (v.max(-1) + v.min(-1)) / 2
    center = center_u * cos - center_v * sin, center_u * sin + center_v * cos
    return np.stack([*center, np.ptp(u, axis=-1), np.ptp(v, axis=-1), angle], axis=-1)


def compute_widths(quads: np.ndarray) -> np.ndarray:
    """Return each quad's extent along its reading direction, (...)."""
    direction = quads[..., 1, :] + quads[..., 2, :] - quads[..., 0, :] - quads[..., 3, :]
    return np.hypot(direction[..., 0], direction[..., 1]) / 2


def compute_heights(quads: np.ndarray) -> np.ndarray:
    """Return the distance between the midpoints of each quad's top and bottom edges, (...)."""
    direction = quads[..., 2, :] + quads[..., 3, :] - quads[..., 0, :] - quads[..., 1, :]
    return np.hypot(direction[..., 0], direction[..., 1]) / 2


def compute_areas(quads: np.ndarray) -> np.ndarray:
    """Return each quad's area in square pixels, (...)."""
    first_diagonal = quads[..., 2, :] - quads[..., 0, :]
    second_diagonal = quads[..., 3, :] - quads[..., 1, :]
    cross_product = (
        first_diagonal[..., 0] * second_diagonal[..., 1] - first_diagonal[..., 1] * second_diagonal[..., 0]
    )
    return np.abs(cross_product) / 2


def pad_quads(quads: np.ndarray, margin: float) -> np.ndarray:
    """Return the rectangles that enclose `quads`, with `margin` times their height added on every side."""
    rboxes = convert_quads_to_rboxes(quads)
    rboxes[..., 2:4] += 2 * margin * rboxes[..., 3:4]
    return convert_rboxes_to_quads(rboxes)


def rotate_corner_order(quad: np.ndarray, quarter_turns: int) -> np.ndarray:
    """Reorder the corners for text that is rotated clockwise by `quarter_turns` within the same outline."""
    return np.roll(quad, -quarter_turns, axis=-2)


def transform_points(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply the 3x3 homography `matrix` to `points` (..., 2), and return float32 points."""
    homogeneous = points @ matrix[:, :2].T + matrix[:, 2]
    return (homogeneous[..., :2] / homogeneous[..., 2:]).astype(np.float32)
