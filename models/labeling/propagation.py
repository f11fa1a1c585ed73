"""Propagation of one frame's labels through a clip by homographies: the E²VTS paper's Algorithm 2."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from e2vts.runtime.geometry.quads import compute_heights, pad_quads, transform_points
from e2vts.runtime.geometry.regions import Region, compute_bounding_region
from e2vts.runtime.imaging.transforms import resize_image
from e2vts.runtime.recognition.preprocessing import rectify_crop

from ..data.examples import IGNORED, Scene
from ..synthetic.augmentation import build_affine_matrix, warp_image
from .appearance import compute_descriptor

_MAX_FEATURE_IMAGE_SIDE = 1280
"""Long side in pixels of the image on which SIFT runs; bounds its time."""
_MAX_ALIGNMENT_SIDE = 320
"""Long side in pixels of the patch that ECC aligns; bounds its time."""
_ECC_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)
_LOWE_RATIO = 0.75
"""Threshold of the ratio test between the two nearest descriptors (Lowe, 2004)."""
_MIN_INLIERS = 12
"""Matches that a homography needs: three times the minimal sample."""
_KEY_FRAME_INLIER_FRACTION = 0.4
"""The key frame is replaced when the inliers fall below this fraction of their maximum; empirical."""
_MIN_SIMILARITY = 0.35
"""Correlation with its key-frame crop below which a word is ignored; empirical."""
_FEATURE_MARGIN = 3.0
"""Around the words, in median word heights; empirical."""


class TrackingLostError(Exception):
    """The labels cannot be propagated further; the message gives the cause."""


class _Features(NamedTuple):
    points: np.ndarray
    descriptors: np.ndarray


def _detect_features(image: np.ndarray, quads: np.ndarray, margin_factor: float) -> _Features:
    """Detect SIFT features near `quads`, where they are likely to be coplanar with the words."""
    margin = margin_factor * max(
        _FEATURE_MARGIN * float(np.median(compute_heights(quads))), max(image.shape) / 16
    )
    corners = quads.reshape(-1, 2)
    region = left, top, right, bottom = compute_bounding_region(
        np.concatenate([corners - margin, corners + margin]), Region.from_image(image)
    )
    if not region.area:
        raise TrackingLostError("the words left the image")
    scale = min(1.0, _MAX_FEATURE_IMAGE_SIDE / max(right - left, bottom - top))
    part = resize_image(
        image[top:bottom, left:right],
        max(1, round((right - left) * scale)),
        max(1, round((bottom - top) * scale)),
    )
    keypoints, descriptors = cv2.SIFT.create(2000, contrastThreshold=0.02).detectAndCompute(part, None)
    if len(keypoints) < _MIN_INLIERS:
        raise TrackingLostError("the image has too little detail, perhaps after a cut")
    return _Features((np.array([point.pt for point in keypoints]) + 0.5) / scale + (left, top), descriptors)


def _estimate_homography(source: _Features, target: _Features) -> tuple[np.ndarray, int]:
    """Return the homography (3, 3) from `source` to `target`, and its inlier count."""
    candidates = cv2.BFMatcher().knnMatch(source.descriptors, target.descriptors, 2)
    pairs = np.array(
        [(a.queryIdx, a.trainIdx) for a, b in candidates if a.distance < _LOWE_RATIO * b.distance]
    )
    if len(set(pairs[:, 1] if len(pairs) else ())) >= _MIN_INLIERS:
        matrix, inliers = cv2.findHomography(
            source.points[pairs[:, 0]], target.points[pairs[:, 1]], cv2.USAC_MAGSAC, 2.5
        )
        if matrix is not None and inliers.sum() >= _MIN_INLIERS:
            return matrix, int(inliers.sum())
    raise TrackingLostError("the match was lost, perhaps at a cut")


def _refine_homography(key: Scene, image: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Refine `matrix` on the words' own pixels, since features around a sign may lie behind it."""
    left, top, right, bottom = compute_bounding_region(
        pad_quads(key.quads[key.is_scored], 1.5).reshape(-1, 2), Region.from_image(key.load_image())
    )
    scale = min(1.0, _MAX_ALIGNMENT_SIDE / max(right - left, bottom - top))
    size = round((right - left) * scale), round((bottom - top) * scale)
    to_patch = build_affine_matrix(np.array([left, top]), np.zeros(2), scale, 0)
    before, after = (
        cv2.cvtColor(
            warp_image(pixels, to_patch @ np.linalg.inv(motion), *size, scale, cv2.BORDER_REPLICATE),
            cv2.COLOR_BGR2GRAY,
        )
        for pixels, motion in ((key.load_image(), np.eye(3)), (image, matrix))
    )
    try:
        _, correction = cv2.findTransformECC(
            before, after, np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, _ECC_CRITERIA
        )
    except cv2.error:  # It did not converge.
        return matrix
    return matrix @ np.linalg.inv(to_patch) @ np.vstack([correction, (0, 0, 1)]) @ to_patch


def propagate_labels(first: Scene, images: Iterable[np.ndarray]) -> Iterator[Scene]:
    """Yield the labels of `first` in each of `images`; raise `TrackingLostError` when tracking fails.

    Frames are matched to a key frame as long as possible, since chained homographies drift. A word that is
    truncated or whose appearance has changed becomes `IGNORED`.
    """
    key = first
    quads = first.quads
    max_inliers = 0
    key_features = _detect_features(first.load_image(), quads, 1)
    for image in images:
        matrix, inliers = _estimate_homography(key_features, _detect_features(image, quads, 2))
        quads = transform_points(key.quads, _refine_homography(key, image, matrix))
        is_similar = [
            compute_descriptor(rectify_crop(key.load_image(), before))
            @ compute_descriptor(rectify_crop(image, after))
            > _MIN_SIMILARITY
            for before, after in zip(key.quads, quads, strict=True)
        ]
        texts = [text if is_alike else IGNORED for text, is_alike in zip(key.texts, is_similar, strict=True)]
        scene = Scene(image, quads, texts).mask_truncated_words()
        if not scene.is_scored.any():
            raise TrackingLostError("the words left the image, or changed")
        yield scene
        max_inliers = max(max_inliers, inliers)
        if inliers < _KEY_FRAME_INLIER_FRACTION * max_inliers:
            key = scene
            key_features = _detect_features(image, quads, 1)
            max_inliers = 0
