"""Choosing each box's orientation from its own readings, its neighbors and earlier frames.

The detector finds a word's axis but not its direction, and numbers such as 68 or 9606 are legible
either way up. Words that are legible in one direction only vote for the others.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.quads import VERTICAL_TEXT_RATIO, compute_heights, compute_widths, rotate_corner_order
from ..results import Reading

_SYMMETRIC_CHARACTERS = frozenset("0689HINOSXZMWbdlnopqsuxz")  # Each is a character when upside down.
_DIRECTIONS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)], np.float32)
_MIN_ALIGNMENT = math.cos(math.radians(40))  # Directions closer than this angle agree.


@dataclass(frozen=True)
class OrientationConfig:
    """Settings of `OrientationResolver`. Confidences are from 0 to 1, and all values are empirical."""

    horizontal_threshold: float = 0.03
    """A horizontal box below this confidence is also read upside down."""
    vertical_threshold: float = 0.5
    """The same for a vertical box, whose two directions are equally likely."""
    number_threshold: float = 0.9
    """The same for a number, which is often half legible upside down."""
    min_confidence: float = 0.75
    """What a reading needs to vote, or to turn a horizontal box on its own."""
    min_length: int = 3
    """Characters that a reading needs to turn a box, and asymmetric ones that it needs to vote."""
    neighbor_distance: float = 4.0
    """Distance in text heights at which a neighbor's vote has half its weight."""
    upright_weight: float = 0.05
    """The vote for upright text that every image starts with."""
    majority: float = 1.5
    """Ratio of votes by which another direction must lead to turn a box."""
    history_decay: float = 0.7
    """Factor on the votes of earlier frames at each frame that has votes."""
    min_history_vote: float = 0.4
    """Earlier frames' vote, which takes two frames, above which fewer boxes are read upside down."""
    min_number_height: float = 14.0
    """Pixels from which a doubtful number is still read upside down then."""


@dataclass(frozen=True)
class BoxReading:
    """A box's reading, with the corners and the crop in the text's orientation."""

    quad: np.ndarray
    crop: np.ndarray
    reading: Reading
    probabilities: np.ndarray
    """(time steps, classes)."""
    is_regrouped: bool = False
    """Whether it was split from a detected box, or joined from several."""

    @property
    def confidence(self) -> float:
        """The confidence of the best word, if there are several."""
        return max((span.confidence for span in self.reading.spans), default=self.reading.confidence)


CropReader = Callable[[Sequence[np.ndarray]], list[tuple[Reading, np.ndarray]]]
"""Returns the reading and the probabilities of each upright crop."""


class OrientationResolver:
    """Reads the boxes of an image, or of successive frames, each in its most likely orientation."""

    def __init__(self, read_crops: CropReader, config: OrientationConfig | None = None) -> None:
        self._read_crops = read_crops
        self._config = config or OrientationConfig()
        self._history = np.zeros(len(_DIRECTIONS))

    def read_boxes(
        self, quads: np.ndarray, crops: Sequence[np.ndarray], max_search_count: int | None = None
    ) -> list[BoxReading]:
        """Return a reading for each of `quads` (N, 4, 2), given its rectified crop.

        `max_search_count` limits the horizontal boxes that are read upside down without a vote for it.
        """
        if not len(quads):
            return []
        turns = self._find_supported_turns(quads, quads[:0], np.zeros(0))
        boxes = self._read_turned([*zip(quads, crops, turns, strict=True)])
        is_decisive = self._search_orientations(boxes, max_search_count)
        weights = np.array([*map(self._compute_vote, boxes, is_decisive)])
        self._apply_votes(boxes, weights)
        return boxes

    def _read_turned(self, requests: list[tuple[np.ndarray, np.ndarray, int]]) -> list[BoxReading]:
        """Read each (quad, crop, quarter turns)."""
        crops = [
            np.ascontiguousarray(np.rot90(crop, turns)) if turns else crop for _, crop, turns in requests
        ]
        return [
            BoxReading(rotate_corner_order(quad, turns) if turns else quad, crop, *result)
            for (quad, _, turns), crop, result in zip(requests, crops, self._read_crops(crops), strict=True)
        ]

    def _search_orientations(self, boxes: list[BoxReading], max_search_count: int | None) -> list[bool]:
        """Replace doubtful `boxes` by better orientations. Return which ones a comparison decided."""
        config = self._config
        quads = np.array([box.quad for box in boxes])
        heights = compute_heights(quads)
        widths = compute_widths(quads)
        is_tall = heights > VERTICAL_TEXT_RATIO * widths
        dx, dy = np.abs(_compute_directions(quads)).T
        is_vertical = dy > dx
        searched = []
        remaining_count = len(boxes) if max_search_count is None else max_search_count
        # A large box that is long enough to vote comes first.
        for index in np.argsort(-np.minimum(heights, widths / config.min_length), kind="stable").tolist():
            threshold = config.vertical_threshold if is_vertical[index] else config.horizontal_threshold
            if _is_number(boxes[index].reading.text):
                threshold = config.number_threshold
            if not is_vertical[index] and self._is_explained_by_history(boxes[index], heights[index]):
                continue
            if boxes[index].confidence < threshold and (remaining_count > 0 or is_vertical[index]):
                remaining_count -= not is_vertical[index]
                searched += [(index, turns) for turns in ((1, 3) if is_tall[index] else (2,))]
        candidates = self._read_turned([(boxes[i].quad, boxes[i].crop, turns) for i, turns in searched])
        is_decisive = [False] * len(boxes)
        for (index, _), candidate in zip(searched, candidates, strict=True):
            current = boxes[index]
            if len(candidate.reading.text) < config.min_length or candidate.confidence <= current.confidence:
                continue
            is_decisive[index] = (
                candidate.confidence > config.min_confidence
                and 1 - candidate.confidence < (1 - current.confidence) / 4
                and (current.confidence < config.horizontal_threshold or _count_asymmetric(candidate) > 0)
            )
            if is_decisive[index] or is_vertical[index]:
                boxes[index] = candidate
        return is_decisive

    def _is_explained_by_history(self, box: BoxReading, height: float) -> bool:
        """Return whether a horizontal `box` is more likely blurred than upside down, given earlier frames.

        An upside-down word reads as next to nothing, but a large number can read as another.
        """
        config = self._config
        text = box.reading.text
        return bool(
            self._history.max() > config.min_history_vote
            and len(text) >= config.min_length
            and (height < config.min_number_height or not _is_number(text))
        )

    def _compute_vote(self, box: BoxReading, is_decisive: bool) -> float:
        config = self._config
        if box.confidence < config.min_confidence:
            return 0.0
        return box.confidence if is_decisive or _count_asymmetric(box) >= config.min_length else 0.0

    def _apply_votes(self, boxes: list[BoxReading], weights: np.ndarray) -> None:
        """Turn the `boxes` that have no vote of their own, if their neighbors read another way."""
        if not weights.any():
            return
        quads = np.array([box.quad for box in boxes])
        voters = quads[weights > 0]
        turns = self._find_supported_turns(quads, voters, weights[weights > 0])
        indices = [index for index, count in enumerate(turns) if count and not weights[index]]
        candidates = self._read_turned([(boxes[i].quad, boxes[i].crop, turns[i]) for i in indices])
        for index, candidate in zip(indices, candidates, strict=True):
            if candidate.confidence >= boxes[index].confidence / 2:
                boxes[index] = candidate
        nearest_directions = (_compute_directions(voters) @ _DIRECTIONS.T).argmax(1)
        votes = np.bincount(nearest_directions, weights[weights > 0], len(_DIRECTIONS))
        decay = self._config.history_decay
        self._history = decay * self._history + (1 - decay) * votes / max(1, votes.sum())

    def _find_supported_turns(self, quads: np.ndarray, voters: np.ndarray, weights: np.ndarray) -> list[int]:
        """Return the quarter turns that bring each quad to the direction with a majority of the votes."""
        config = self._config
        heights, widths = compute_heights(quads), compute_widths(quads)
        distances = np.linalg.norm(quads.mean(1)[:, None] - voters.mean(1)[None], axis=-1)
        neighbor_votes = weights / (1 + distances / (config.neighbor_distance * heights[:, None] + 1e-3))
        prior = self._history + np.array([config.upright_weight, 0, 0, 0])
        votes = np.hstack([neighbor_votes, np.broadcast_to(prior, (len(quads), len(prior)))])
        vote_directions = np.vstack([_compute_directions(voters), _DIRECTIONS])
        along = _compute_directions(quads)
        normal = along[:, ::-1] * (-1, 1)
        agrees = np.stack([along, normal, -along, -normal]) @ vote_directions.T > _MIN_ALIGNMENT
        support = (agrees * votes).sum(-1)
        support[1::2, widths > VERTICAL_TEXT_RATIO * heights] = 0  # A long box has a known axis.
        support[0] = config.majority * support[0] + config.upright_weight
        return list(support.argmax(0).tolist())


def _compute_directions(quads: np.ndarray) -> np.ndarray:
    """Return the unit vectors (N, 2) along which `quads` are read."""
    vectors = quads[:, 1] + quads[:, 2] - quads[:, 0] - quads[:, 3]
    return np.asarray(vectors / (np.hypot(*vectors.T)[:, None] + 1e-6))


def _count_asymmetric(box: BoxReading) -> int:
    return sum(c.isalnum() and c not in _SYMMETRIC_CHARACTERS for c in box.reading.text)


def _is_number(text: str) -> bool:
    return len(text) > 1 and 2 * sum(map(str.isdigit, text)) >= len(text)
