"""Word accuracy, and ICDAR's precision, recall and F-score."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from e2vts.runtime.geometry.overlap import compute_intersection_areas, compute_iou_matrix
from e2vts.runtime.geometry.quads import compute_areas
from e2vts.runtime.text.normalization import normalize_text

from ..data.examples import Scene, WordImage

MATCHING_IOU = 0.5
"""A prediction must exceed this IoU with a word to match it, as in ICDAR 2015."""
MIN_WORD_LENGTH = 3
"""Words with fewer letters and digits are not scored, as in ICDAR's word spotting."""


@dataclass
class MatchCounts:
    """Counts that can be summed over images. With no words and no predictions, all scores are 1."""

    true_positives: int = 0
    prediction_count: int = 0
    ground_truth_count: int = 0

    def __add__(self, other: MatchCounts) -> MatchCounts:
        return MatchCounts(
            self.true_positives + other.true_positives,
            self.prediction_count + other.prediction_count,
            self.ground_truth_count + other.ground_truth_count,
        )

    @property
    def precision(self) -> float:
        if not self.prediction_count:
            return float(not self.ground_truth_count)
        return self.true_positives / self.prediction_count

    @property
    def recall(self) -> float:
        return self.true_positives / self.ground_truth_count if self.ground_truth_count else 1.0

    @property
    def f_score(self) -> float:
        total = self.prediction_count + self.ground_truth_count
        return 2 * self.true_positives / total if total else 1.0


class MatchScores(TypedDict):
    precision: float
    recall: float
    f: float


def summarize_counts(counts: MatchCounts) -> MatchScores:
    """Return the scores of `counts`, rounded to 3 decimals."""
    return {
        "precision": round(counts.precision, 3),
        "recall": round(counts.recall, 3),
        "f": round(counts.f_score, 3),
    }


def compute_mean(values: Iterable[float]) -> float | None:
    """Return the mean rounded to 3 decimals, or None if `values` is empty."""
    values = list(values)
    return round(float(np.mean(values)), 3) if values else None


def split_scored_words(text: str) -> list[str]:
    """Split `text` at whitespace, and keep the words of at least `MIN_WORD_LENGTH`."""
    return [word for word in text.split() if len(normalize_text(word)) >= MIN_WORD_LENGTH]


def match_words(
    quads: np.ndarray, ground_truth: Scene, texts: Sequence[str] | None = None
) -> tuple[MatchCounts, np.ndarray]:
    """Match the predicted `quads` (N, 4, 2) to words one to one, by IoU and, if given, by `texts`.

    Returns the counts and, for each prediction, the index of its word or -1. An unmatched prediction
    is not counted if more than half of its area lies in an ignored region.
    """
    is_scored = ground_truth.is_scored
    is_candidate = (compute_iou_matrix(quads, ground_truth.quads) > MATCHING_IOU) & is_scored
    if texts is not None:
        is_candidate &= np.equal.outer(
            np.array([*map(normalize_text, texts)], str),
            np.array([*map(normalize_text, ground_truth.texts)], str),
        )
    word_indices = np.full(len(quads), -1)
    for index, row in enumerate(is_candidate):
        if row.any():
            word_indices[index] = row.argmax()
            is_candidate[:, word_indices[index]] = False
    ignored_areas = compute_intersection_areas(quads, ground_truth.quads[~is_scored])
    is_ignored = (ignored_areas > compute_areas(quads)[:, None] / 2).any(1)
    is_matched = word_indices >= 0
    counts = MatchCounts(int(is_matched.sum()), int((is_matched | ~is_ignored).sum()), int(is_scored.sum()))
    return counts, word_indices


def compute_detection_f_score(detect: Callable[[np.ndarray], np.ndarray], scenes: Iterable[Scene]) -> float:
    """Return the F-score over all `scenes` of `detect`, which maps a BGR image to quads (N, 4, 2)."""
    return sum((match_words(detect(scene.load_image()), scene)[0] for scene in scenes), MatchCounts()).f_score


def compute_word_accuracy(
    read: Callable[[np.ndarray], str], words: Sequence[WordImage], threads: int = 1, alphabet: str = ""
) -> float:
    """Return the fraction of `words` that `read` transcribes correctly, ignoring case and punctuation.

    Accents are compared only on the letters that `alphabet` contains.
    """

    letters = set(filter(str.isalpha, alphabet.lower()))

    def compute_key(text: str) -> str:
        characters = unicodedata.normalize("NFC", text).lower()
        return "".join(c if c in letters else normalize_text(c) for c in characters)

    def is_correct(word: WordImage) -> bool:
        return compute_key(read(word.load_image())) == compute_key(word.text)

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(is_correct, words)) / len(words)
