"""Finding the codes that a detector has split into several boxes, as it can before a 1 or after a comma."""

import re
from collections.abc import Sequence

import numpy as np

from ..geometry.lines import compute_line_quad, group_into_lines, is_one_row
from ..geometry.quads import compute_heights
from ..text.normalization import has_digit

_CODE_PREFIX = re.compile(r"[A-Z]{1,3}\W?")
# Gaps are in heights of the taller box, since that of a single character is often too low; empirical.
_MAX_GAP = 0.22  # A space leaves 0.3 or more.
_MAX_CHECKED_GAP = 0.7  # What the comma of a monospaced font leaves.


def group_code_fragments(
    quads: np.ndarray, texts: Sequence[str], reads_spaces: bool = False
) -> list[list[int]]:
    """Return the indices, from left to right, of each run of `quads` (N, 4, 2) that seems to be one code.

    Such boxes are closer than words are, and each of their `texts` has a digit or is a short prefix.
    With `reads_spaces`, they may be further apart, since the recognizer tells a space from punctuation.
    """
    indices = [index for index, text in enumerate(texts) if has_digit(text) or _CODE_PREFIX.fullmatch(text)]
    if len(indices) < 2 or not any(map(has_digit, texts)):
        return []
    max_gap = _MAX_CHECKED_GAP if reads_spaces else _MAX_GAP
    groups: list[list[int]] = []
    for line in group_into_lines(quads[indices]):
        groups.append([indices[line[0]]])
        for index in (indices[position] for position in line[1:]):
            if has_digit(texts[index]) and _is_adjacent_pair(quads[[groups[-1][-1], index]], max_gap):
                groups[-1].append(index)
            else:
                groups.append([index])
    return [group for group in groups if len(group) > 1]


def _is_adjacent_pair(pair: np.ndarray, max_gap: float) -> bool:
    left, right = pair
    direction = (left[1] - left[0]) / np.hypot(*(left[1] - left[0]))
    gap = (right[0] + right[3] - left[1] - left[2]) / 2 @ direction
    return bool(gap < max_gap * compute_heights(pair).max()) and is_one_row(compute_line_quad(pair), pair)
