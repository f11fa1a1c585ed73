"""Joining the boxes that a detector gives to the parts of one long word."""

import numpy as np

from ..geometry.lines import compute_line_quad, is_one_row
from ..geometry.overlap import compute_intersection_areas
from ..geometry.quads import compute_heights, compute_widths

# Lengths are in box heights; all values are empirical.
_MIN_FRAGMENT_LENGTH = 2.0  # The boxes of shorter words are too inexact to be told from fragments.
_MIN_OVERLAP_LENGTH = 0.55  # Neighboring words overlap by less, if at all.


def join_fragments(quads: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Replace each chain of overlapping, collinear `quads` (N, 4, 2) by one, with the best of its `scores`.

    The score map of a long code can have a gap. The cells on each side still see that the text
    continues, so their boxes overlap, unlike those of two words.
    """
    heights = compute_heights(quads)
    (indices,) = (compute_widths(quads) > _MIN_FRAGMENT_LENGTH * heights).nonzero()
    if len(indices) < 2:
        return quads, scores
    areas = compute_intersection_areas(quads[indices], quads[indices])
    is_overlapping = np.triu(areas > _MIN_OVERLAP_LENGTH * np.outer(heights[indices], heights[indices]), 1)
    quads, scores = quads.copy(), scores.copy()
    owners = np.arange(len(quads))  # The index of the box that each one has become a part of.
    for pair in indices[np.argwhere(is_overlapping)]:
        first, second = pair = owners[pair]
        positions = quads[pair].mean(1) @ (quads[first, 1] - quads[first, 0])
        joined = compute_line_quad(quads[pair[positions.argsort()]])
        if is_one_row(joined, quads[pair]):
            quads[first], scores[first] = joined, scores[pair].max()
            owners[owners == second] = first
    is_kept = owners == np.arange(len(quads))
    return quads[is_kept], scores[is_kept]
