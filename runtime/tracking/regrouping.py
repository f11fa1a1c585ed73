"""Detections that are not one word each: a box around several words, or the parts of one code."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..geometry.quads import compute_heights, compute_widths
from ..recognition.code_fragments import group_code_fragments
from ..text.normalization import has_digit
from .association import COVERED_FRACTION, MIN_OVERLAP, compute_coverage, compute_overlaps
from .config import TrackerConfig
from .localization import stack_quads
from .track import Track

_UNREAD_TEXT = "0"  # Stands for the text of a box that has not been read, which may be a part of a code.


def remove_covered_boxes(
    quads: np.ndarray, visible: Sequence[Track], reads_lines: bool, config: TrackerConfig
) -> np.ndarray:
    """Return the `quads` (N, 4, 2) that hold more than the `visible` tracks split or joined from such boxes.

    Each other quad counts as a detection of its tracks. With `reads_lines`, every track may cover a quad.
    """
    tracks = [
        t for t in visible if (reads_lines or t.is_regrouped) and t.confidence >= config.reliable_confidence
    ]
    if not tracks or not len(quads):
        return quads
    track_quads = stack_quads(tracks)
    coverage = compute_coverage(quads, track_quads)
    is_covered = coverage > COVERED_FRACTION
    if not reads_lines:  # The rest of a code can be a single character.
        uncovered_lengths = (1 - coverage) * compute_widths(quads)
        is_covered &= uncovered_lengths < config.max_length_difference * compute_heights(quads)
    is_detected = (compute_overlaps(track_quads, quads[is_covered]) > MIN_OVERLAP).any(1)
    for track in itertools.compress(tracks, is_detected):
        track.detection_count += 1
    return quads[~is_covered]


def add_code_fragments(quads: np.ndarray, visible: Sequence[Track]) -> np.ndarray:
    """Return the unread `quads` (N, 4, 2), and those of the `visible` tracks that continue one as a code."""
    codes = [track for track in visible if has_digit(track.text)]
    if not codes or not len(quads):
        return quads
    is_separate = (compute_overlaps(stack_quads(codes), quads) < MIN_OVERLAP).all(1)
    codes = list(itertools.compress(codes, is_separate))
    boxes = np.concatenate([quads, stack_quads(codes)])
    is_kept = np.arange(len(boxes)) < len(quads)
    for group in group_code_fragments(boxes, [_UNREAD_TEXT] * len(quads) + [track.text for track in codes]):
        is_kept[group] = is_kept[group].any()
    return boxes[is_kept]
