"""Camera motion and changed regions, estimated on thumbnails.

A motion is a 3x3 similarity transform between two frames, in the frames' pixels.
"""

import math

import cv2
import numpy as np

from ..geometry.regions import Region, compute_bounding_region
from ..imaging.views import ImageView

_THUMBNAIL_SIDE = 230  # Pixels; common frame sizes then get factors that the kernel vectorizes.
_MAX_CORNER_COUNT = 32
_MIN_INLIER_COUNT = 4
_MIN_REUSED_CORNER_COUNT = 18  # With fewer inliers, corners are detected again.
_FLOW_WINDOW = (9, 9)  # Thumbnail pixels.
_FLOW_LEVEL_COUNT = 3
_FLOW_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05)
_ZOOM_RANGE = (0.7, 1.4)  # Between samples; a fit outside it is spurious.
_NEIGHBORHOOD = np.ones((3, 3), np.uint8)
# Gray levels of difference that count as a change, in a bright frame and in a dark one; empirical.
_BRIGHT_CHANGE_THRESHOLD = 10
_DARK_CHANGE_THRESHOLD = 4
_BRIGHT_LEVEL = 160
# A fraction of the local gradient is tolerated as misalignment. It reaches 1 at this displacement.
_MIN_GRADIENT_TOLERANCE = 0.5
_FULL_TOLERANCE_DISPLACEMENT = 2.0  # Thumbnail pixels.
_CHANGE_MARGIN = (0.15, 0.08)  # Long sides of the frame; includes the rest of a partly changed word.
_PARALLAX = 0.3  # Of the camera's displacement, by which things may be displaced more or less; empirical.
_NEW_THRESHOLD = 25  # Mean gray levels over `_NEW_WINDOW` that mark a new thing in a bright frame; empirical.
_NEW_WINDOW = (5, 5)  # Thumbnail pixels.
_CORNER_CONTRAST = 16  # RMS gradient along the weaker axis, as at a corner of a patch of `_NEW_THRESHOLD`.


class Thumbnail:
    """The luma of `view`, downscaled by `factor`."""

    def __init__(self, view: ImageView) -> None:
        self.factor = view.compute_downscale_factor(_THUMBNAIL_SIDE)
        self.bounds = view.bounds
        self.pixels = view.get_luma(self.factor)

    def is_identical(self, other: "Thumbnail") -> bool:
        """Return whether no pixel differs by more than noise."""
        return (
            self.bounds == other.bounds
            and cv2.norm(self.pixels, other.pixels, cv2.NORM_INF) <= _DARK_CHANGE_THRESHOLD
        )

    def scale_motion(self, motion: np.ndarray) -> np.ndarray:
        """Return `motion` as an affine transform (2, 3) of thumbnail pixels."""
        scaled = motion[:2].copy()
        scaled[:, 2] /= self.factor
        return scaled


class MotionEstimator:
    """Estimates the camera's motion between consecutive thumbnails, from sparse optical flow."""

    def __init__(self) -> None:
        self._corners: np.ndarray | None = None

    def estimate_motion(
        self, previous: Thumbnail, current: Thumbnail, guess: np.ndarray
    ) -> np.ndarray | None:
        """Return the motion from `previous` to `current`, or None if they do not match.

        `previous` must be the `current` of the last call, whose corners are reused.
        """
        if previous.is_identical(current):
            return np.eye(3)
        corners, self._corners = self._corners, None
        if previous.bounds != current.bounds:
            return None
        if corners is None:
            corners = cv2.goodFeaturesToTrack(previous.pixels, _MAX_CORNER_COUNT, 0.02, 6)
        if corners is None or len(corners) < _MIN_INLIER_COUNT:
            return None
        moved, is_found = compute_flow(
            previous, current, corners, cv2.transform(corners, previous.scale_motion(guess))
        )
        before, after = corners[is_found], moved[is_found]
        if len(before) < _MIN_INLIER_COUNT:
            return None
        fit, inliers = cv2.estimateAffinePartial2D(
            before, after, ransacReprojThreshold=1.5, maxIters=60, refineIters=0
        )
        if fit is None or inliers.sum() < max(_MIN_INLIER_COUNT, len(corners) / 4):
            return None
        before, after = before[inliers[:, 0] > 0], after[inliers[:, 0] > 0]
        if len(after) >= _MIN_REUSED_CORNER_COUNT:
            self._corners = after
        motion = _fit_similarity(before, after)
        motion[:2, 2] *= previous.factor
        return motion if _ZOOM_RANGE[0] < compute_zoom(motion) < _ZOOM_RANGE[1] else None


def compute_flow(
    previous: Thumbnail, current: Thumbnail, points: np.ndarray, guesses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Follow float32 `points` (N, 1, 2) in thumbnail pixels by pyramidal Lucas-Kanade.

    Returns their positions in `current`, and a mask (N,) of those that were found.
    """
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        previous.pixels,
        current.pixels,
        points,
        guesses.copy(),
        winSize=_FLOW_WINDOW,
        maxLevel=_FLOW_LEVEL_COUNT,
        criteria=_FLOW_CRITERIA,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return moved, status[:, 0] > 0


def find_changed_region(reference: Thumbnail, current: Thumbnail, motion: np.ndarray) -> Region | None:
    """Return the region around what `current` shows and `reference`, moved by `motion`, does not."""
    if reference.bounds != current.bounds:
        return current.bounds
    if reference.is_identical(current):
        return None
    return _find_mask_region(_compute_change_mask(reference, current, motion), current)


def find_new_region(reference: Thumbnail, current: Thumbnail, motion: np.ndarray) -> Region | None:
    """Return the region around what has appeared, as opposed to what parallax, blur or exposure explains.

    A pixel is new if it lies well outside the gray levels around its position in `reference`, and has
    gradients along two axes, which text has and the displaced edge of a door or a shelf lacks.
    """
    transform = reference.scale_motion(motion)
    size = reference.pixels.shape[::-1]
    radius = 1 + round(_PARALLAX * _compute_displacement(transform, size))
    kernel = np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
    low, high = (
        cv2.warpAffine(extremes, transform, size, flags=cv2.INTER_NEAREST, borderValue=border)
        for extremes, border in (
            (cv2.erode(reference.pixels, kernel), 0),
            (cv2.dilate(reference.pixels, kernel), 255),
        )
    )
    excess = cv2.max(cv2.subtract(low, current.pixels), cv2.subtract(current.pixels, high))
    brightness = _measure_brightness(current)
    is_new = cv2.blur(excess, _NEW_WINDOW) > _NEW_THRESHOLD * brightness
    if is_new.any():
        is_new &= cv2.cornerMinEigenVal(current.pixels, 3) > (_CORNER_CONTRAST * brightness / 255) ** 2
    return _find_mask_region(is_new.view(np.uint8), current)


def compute_zoom(motion: np.ndarray) -> float:
    """Return the scale factor of `motion`."""
    return math.hypot(motion[0, 0], motion[1, 0])


def compute_shift(motion: np.ndarray, bounds: Region) -> float:
    """Return how far the frame's center moves, as a fraction of its width or height, whichever is more."""
    (a, b, x), (c, d, y), _ = motion.tolist()
    width, height = bounds.width, bounds.height
    return max(abs(a - 1 + (b * height + 2 * x) / width), abs(d - 1 + (c * width + 2 * y) / height)) / 2


def _find_mask_region(mask: np.ndarray, thumbnail: Thumbnail) -> Region | None:
    left, top, width, height = cv2.boundingRect(mask)
    if not width:
        return None
    margin = np.multiply(_CHANGE_MARGIN, max(thumbnail.bounds))
    corners = np.array([(left, top), (left + width, top + height)]) * thumbnail.factor
    return compute_bounding_region(corners + np.array([-margin, margin]), thumbnail.bounds)


def _measure_brightness(thumbnail: Thumbnail) -> float:
    """Return the factor, up to 1, on thresholds in gray levels that are meant for a bright frame."""
    return min(1.0, cv2.minMaxLoc(thumbnail.pixels)[1] / _BRIGHT_LEVEL)


def _compute_displacement(transform: np.ndarray, size: tuple[int, ...]) -> float:
    """Return the pixels by which `transform` (2, 3) moves the far corner of an image of `size`."""
    return float(np.abs((transform - np.eye(3)[:2]) @ (*size, 1)).max())


def _compute_change_mask(reference: Thumbnail, current: Thumbnail, motion: np.ndarray) -> np.ndarray:
    transform = reference.scale_motion(motion)
    size = reference.pixels.shape[::-1]
    threshold = max(_DARK_CHANGE_THRESHOLD, _BRIGHT_CHANGE_THRESHOLD * _measure_brightness(current))
    warped = cv2.warpAffine(reference.pixels, transform, size, borderMode=cv2.BORDER_REPLICATE)
    is_known = cv2.warpAffine(np.ones_like(warped), transform, size, flags=cv2.INTER_NEAREST)
    warped_gradient, gradient = (
        cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, _NEIGHBORHOOD) for pixels in (warped, current.pixels)
    )
    displacement = _compute_displacement(transform, size)
    tolerance = min(1.0, _MIN_GRADIENT_TOLERANCE * (1 + displacement / _FULL_TOLERANCE_DISPLACEMENT))
    difference = cv2.absdiff(warped, current.pixels)
    excess = cv2.addWeighted(difference, 1, cv2.min(warped_gradient, gradient), -tolerance, 0)
    # The strip that came into view counts wherever it has an edge.
    new_edges = np.where(cv2.dilate(is_known, _NEIGHBORHOOD, iterations=2), 0, gradient)
    return (np.where(is_known, excess, new_edges) > threshold).view(np.uint8)


def _fit_similarity(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return the least-squares similarity between two sets of points, treated as complex numbers."""
    sources, targets = before.view(np.complex64).ravel(), after.view(np.complex64).ravel()
    source_mean = complex(sources.sum()) / len(sources)
    target_mean = complex(targets.sum()) / len(targets)
    centered = sources - source_mean
    scale = complex(np.vdot(centered, targets)) / (complex(np.vdot(centered, centered)).real + 1e-6)
    shift = target_mean - scale * source_mean
    return np.array([[scale.real, -scale.imag, shift.real], [scale.imag, scale.real, shift.imag], [0, 0, 1]])
