"""Matching detections and readings to tracks: by position first, and by text only nearby."""

import math
from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Indel

from ..geometry.assignment import assign_greedily
from ..geometry.overlap import compute_intersection_areas, compute_iou_matrix
from ..geometry.quads import compute_areas, compute_heights, rotate_corner_order
from ..recognition.fusion import Posterior
from ..text.normalization import has_digit, is_fragment
from ..video.scheduler import SelectedFrame
from .config import TrackerConfig
from .localization import has_changed, stack_quads
from .template import Match, measure_quad
from .track import Observation, Track

_BASE_DISTANCE = 1.5  # Text heights that a word may lie from its prediction, beyond the track's uncertainty.
_MAX_HEIGHT_RATIO = 2.0
_MAX_ATTEMPT_COUNT = 2  # Lost tracks whose templates are tried on one detection.
_MAX_ASPECT_RATIO = 1.25  # Between a detection and a track, up to which both span the same characters.
_MIN_SIMILARITY = 0.6  # Of two texts, from 0 to 1; empirical.
COVERED_FRACTION = 0.8
"""If tracks cover this much of a box, it holds no new word."""
MIN_OVERLAP = 0.5
"""Fraction of the smaller box that two boxes of the same pixels share."""


def compute_overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the intersections (N, M) of two sets of quads, as fractions of the smaller quad."""
    smaller_areas = np.minimum.outer(compute_areas(first), compute_areas(second))
    return np.asarray(compute_intersection_areas(first, second) / np.maximum(smaller_areas, 1e-3))


def compute_coverage(quads: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the fraction (N,) of each of `quads` that `others` cover, counting overlaps twice."""
    return np.asarray(
        compute_intersection_areas(quads, others).sum(1) / np.maximum(compute_areas(quads), 1e-3)
    )


def align_corners(quad: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return `quad` with its corners in the order that reads in the direction of `reference`."""
    turns = int(((quad[[1, 2, 3, 0]] - quad) @ (reference[1] - reference[0])).argmax())
    return rotate_corner_order(quad, turns) if turns else quad


def match_boxes(quads: np.ndarray, tracks: Sequence[Track], config: TrackerConfig) -> list[tuple[int, int]]:
    """Pair indices of `quads` with those of `tracks` that have the same outline."""
    if not len(quads) or not tracks:
        return []
    track_quads = stack_quads(tracks)
    ious = compute_iou_matrix(quads, track_quads)
    length_differences = np.abs(np.subtract.outer(_compute_lengths(quads), _compute_lengths(track_quads)))
    is_same_length = length_differences < config.max_length_difference * compute_heights(track_quads)
    is_illegible = np.array([track.confidence < config.legible_confidence for track in tracks])
    return assign_greedily(-ious, (ious > config.min_iou) & (is_same_length | is_illegible))


def find_nearby(quads: np.ndarray, tracks: Sequence[Track]) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances (N, M) in text heights, and a mask of the pairs within the tracks' uncertainty."""
    track_quads = stack_quads(tracks)
    heights = np.maximum(compute_heights(track_quads), 1)
    offsets = quads.mean(1)[:, None] - track_quads.mean(1)[None]
    distances = np.hypot(offsets[..., 0], offsets[..., 1]) / heights
    limits = _BASE_DISTANCE + np.array([track.uncertainty for track in tracks]) / heights
    area_ratios = compute_areas(quads)[:, None] / np.maximum(compute_areas(track_quads), 1)
    return distances, (distances < limits) & (
        np.abs(np.log(area_ratios + 1e-6)) < 2 * np.log(_MAX_HEIGHT_RATIO)
    )


def reacquire_tracks(
    lost: Sequence[Track], frame: SelectedFrame, quads: np.ndarray, config: TrackerConfig
) -> list[tuple[int, Track, Match]]:
    """Try the templates of nearby `lost` tracks on the detected `quads`, which suggest position and scale.

    Returns the index in `quads`, the track and the match of each word that is found unchanged.
    """
    if not len(quads) or not lost:
        return []
    distances, is_near = find_nearby(quads, lost)
    attempt_counts = [0] * len(quads)
    found: dict[Track, tuple[int, Track, Match]] = {}
    for index, track_index in np.argwhere(is_near)[np.argsort(distances[is_near], kind="stable")].tolist():
        track = lost[track_index]
        if track in found or attempt_counts[index] >= _MAX_ATTEMPT_COUNT:
            continue
        guesses = _list_guesses(align_corners(quads[index], track.quad), track, config)
        attempt_counts[index] += bool(guesses)
        for guess in guesses:
            match = track.template.match(frame.view, guess)
            if match.correlation >= config.reacquisition_correlation and not has_changed(
                track, match, config
            ):
                attempt_counts[index] = _MAX_ATTEMPT_COUNT
                found[track] = (index, track, match)
                break
    return list(found.values())


def match_observations(
    observations: Sequence[Observation], tracks: Sequence[Track], config: TrackerConfig
) -> list[tuple[int, int]]:
    """Pair indices of `observations` with those of `tracks` that are near and can have the same text."""
    if not observations or not tracks:
        return []
    quads = np.array([observation.snapshot.quad for observation in observations])
    distances, is_near = find_nearby(quads, tracks)
    is_overlapping = compute_overlaps(quads, stack_quads(tracks)) > MIN_OVERLAP
    is_same_box = compute_iou_matrix(quads, stack_quads(tracks)) > config.min_iou
    costs = np.full(distances.shape, np.inf)
    for row, column in np.argwhere(is_near | is_overlapping).tolist():
        cost = _compute_text_cost(
            observations[row].posterior, tracks[column], is_same_box[row, column], config
        )
        costs[row, column] = cost + distances[row, column] / (distances[row, column] + 10)
    return assign_greedily(costs, np.isfinite(costs))


def _list_guesses(quad: np.ndarray, track: Track, config: TrackerConfig) -> list[np.ndarray]:
    """Return where `track` would be if `quad` were its box, or else its first or last characters."""
    width, height = measure_quad(quad)
    track_width, track_height = measure_quad(track.quad)
    aspect_ratio = width * track_height / (height * track_width + 1e-6)
    if abs(math.log(aspect_ratio + 1e-6)) < math.log(_MAX_ASPECT_RATIO):
        return [quad]
    if aspect_ratio > 1 or track.confidence < config.reliable_confidence:
        return []
    return [track.quad + (quad[corners] - track.quad[corners]).mean(0) for corners in ([0, 3], [1, 2])]


def _compute_lengths(quads: np.ndarray) -> np.ndarray:
    """Return each quad's longer side, which does not depend on its orientation."""
    return np.asarray(np.linalg.norm(quads[:, 1:3] - quads[:, :2], axis=-1).max(1))


def _compute_text_cost(posterior: Posterior, track: Track, is_same_box: bool, config: TrackerConfig) -> float:
    """Return 0 for the track's own text, more for a possible misreading, and infinity for another text."""
    text, track_text = posterior.text.lower(), track.text.lower()
    if text and text == track_text:
        return 0.0
    if is_same_box and track.confidence < config.legible_confidence:
        return 3.0
    if not text or not track_text:
        return np.inf
    similarity = Indel.normalized_similarity(text, track_text)
    is_reliable = min(posterior.confidence, track.confidence) >= config.reliable_confidence
    has_digits = has_digit(text) and has_digit(track_text)
    if has_digits and track.confidence >= config.settled_confidence:  # It may be a display's next value.
        is_reliable = posterior.confidence >= config.reliable_confidence / 2
    if (
        not is_reliable
        and is_same_box
        and (similarity >= _MIN_SIMILARITY or track.confidence < posterior.confidence)
    ):
        return 2 - similarity
    if similarity < _MIN_SIMILARITY or (has_digits and not is_same_box):
        return np.inf  # Neighboring codes differ by one digit.
    cross_probability = max(
        posterior.compute_probability(track_text),
        track.observations[0].posterior.compute_probability(text),
    )
    is_compatible = cross_probability >= config.min_cross_probability
    return (
        2 - similarity if is_compatible or (not is_reliable and not is_fragment(track_text, text)) else np.inf
    )
