"""Grouping words into lines, and reading order."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ..results import Word
from ..text.bidi import compute_logical_order, join_in_logical_order
from .assignment import assign_greedily
from .quads import compute_heights, convert_quads_to_rboxes, convert_rboxes_to_quads

# Limits for two consecutive words of a line; empirical.
_MAX_GAP = 1.3  # Along the line, in heights of the taller word.
_MAX_OFFSET = 0.45  # Perpendicular to the line, in heights of the taller word.
_MAX_HEIGHT_RATIO = 2.0
_MAX_ANGLE_DIFFERENCE = 0.35  # Radians.
_MAX_JOINED_HEIGHT = 1.3  # Of the box around the parts of one word, relative to the lowest; empirical.


def group_into_lines(quads: np.ndarray) -> list[list[int]]:
    """Return the indices of `quads` (N, 4, 2) for each line from left to right, with the top line first."""
    x, y, width, height, angle = convert_quads_to_rboxes(quads).T
    dx, dy = x[None] - x[:, None], y[None] - y[:, None]
    # The longer word of a pair gives the better estimate of the line's direction.
    direction = np.where(width[:, None] > width[None], angle[:, None], angle[None])
    advance = dx * np.cos(direction) + dy * np.sin(direction)
    offset = dy * np.cos(direction) - dx * np.sin(direction)
    max_height = np.maximum.outer(height, height)
    min_height = np.minimum.outer(height, height)
    gap = advance - np.add.outer(width, width) / 2
    can_follow = (
        (advance > 0)
        & (gap < _MAX_GAP * max_height)
        & (np.abs(offset) < _MAX_OFFSET * max_height)
        & (max_height < _MAX_HEIGHT_RATIO * min_height)
        & (np.cos(np.subtract.outer(angle, angle)) > np.cos(_MAX_ANGLE_DIFFERENCE))
    )
    successors = dict(assign_greedily(gap, can_follow))
    has_predecessor = set(successors.values())
    lines = [[index] for index in range(len(quads)) if index not in has_predecessor]
    for line in lines:
        while line[-1] in successors:
            line.append(successors.pop(line[-1]))
    lines += [[index] for index in successors]  # Words that form a cycle have no first word.
    return sorted(lines, key=lambda line: (y[line[0]], x[line[0]]))


def compute_line_quad(quads: np.ndarray) -> np.ndarray:
    """Return the rectangle (4, 2) that encloses a line's `quads` (N, 4, 2), given from left to right."""
    if len(quads) == 1:
        return quads[0]
    start = quads[0, [0, 3]].mean(0)
    end = quads[-1, [1, 2]].mean(0)
    direction = (end - start) / np.hypot(*(end - start))
    axes = np.array([direction, (-direction[1], direction[0])])
    corners = quads.reshape(-1, 2) @ axes.T
    center = (corners.min(0) + corners.max(0)) / 2 @ axes
    angle = np.arctan2(direction[1], direction[0])
    return convert_rboxes_to_quads(np.array([*center, *np.ptp(corners, axis=0), angle]))


def is_one_row(joined: np.ndarray, parts: np.ndarray) -> bool:
    """Return whether `joined` (4, 2), which encloses `parts` (N, 4, 2), is about as high as each of them."""
    return bool(compute_heights(joined) < _MAX_JOINED_HEIGHT * compute_heights(parts).min())


def join_words(words: Sequence[Word], quads: np.ndarray) -> Word:
    """Return one `Word` for a line of `words` located at `quads`, with their lowest confidence."""
    text = join_in_logical_order([word.text for word in words], " ")
    confidence = min(word.confidence for word in words)
    if len(words) == 1:
        return Word(text, confidence, quads[0], crop=words[0].crop)
    parts = tuple(dataclasses.replace(word, quad=quad) for word, quad in zip(words, quads, strict=True))
    return Word(text, confidence, compute_line_quad(quads), parts=parts)


def sort_in_reading_order(words: list[Word], join_lines: bool) -> list[Word]:
    """Return `words` in reading order or, with `join_lines`, one `Word` for each line."""
    quads = np.array([word.quad for word in words]).reshape(-1, 4, 2)
    lines = group_into_lines(quads)
    if join_lines:
        return [join_words([words[index] for index in line], quads[line]) for line in lines]
    return [
        words[line[position]]
        for line in lines
        for position in compute_logical_order([words[index].text for index in line])
    ]
