"""Combining several readings of one word by their CTC probabilities."""

import math
from collections.abc import Container, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from ..kernels.alignment import compute_ctc_probability
from ..text.normalization import is_fragment
from ..text.vocabulary import OUTER_PUNCTUATION
from .word_prior import WORD_ODDS, is_common_word

_MIN_STORED_PROBABILITY = 1e-3  # Classes that never reach it are dropped; a model can have 18,000.
_ABSENT_PROBABILITY = 1e-5  # Stands for a dropped class at every time step.
_OUTLIER_PROBABILITY = 1e-3  # Added to each probability, which bounds the effect of one bad reading.
_TRUNCATION_PROBABILITY = 0.05  # That a box lacks the characters at one end of its word; empirical.
_AGREEMENT_EXPONENT = 0.3  # Empirical; an even split lowers the confidence by a fifth.


class Posterior:
    """A reading's `text` and `confidence`, with which the probability of any other text is computed.

    `probabilities` is (time steps, classes), for `alphabet`. Letter case is ignored.
    """

    def __init__(self, text: str, confidence: float, probabilities: np.ndarray, alphabet: str) -> None:
        self.text = text
        self.confidence = confidence
        classes = np.flatnonzero(probabilities[:, 1:].max(0, initial=0) > _MIN_STORED_PROBABILITY).tolist()
        self._columns = {" ": 0}
        columns = [self._columns.setdefault(alphabet[i].lower(), len(self._columns)) for i in classes]
        merge = np.eye(len(self._columns) + 1, dtype=np.float32)[[0, *columns]]
        self._probabilities = probabilities[:, [0, *(index + 1 for index in classes)]] @ merge
        self._probabilities = np.ascontiguousarray(self._probabilities, np.float32)
        self._probabilities[:, -1] = _ABSENT_PROBABILITY
        self._cache = {text.lower(): confidence}

    def compute_probability(self, text: str) -> float:
        """Return the probability that the crop shows `text`."""
        key = text.lower()
        if key not in self._cache:
            columns = [
                self._columns.get(character, len(self._columns)) for character in key if character != " "
            ]
            labels = np.array([columns, columns], np.int32).T.copy()
            self._cache[key] = compute_ctc_probability(
                self._probabilities, labels, np.zeros((len(labels) + 1, 2))
            )
        return self._cache[key]


def fuse_readings(
    posteriors: Sequence[Posterior], allow_new_text: bool = True, vocabulary: Container[str] | None = None
) -> tuple[str, float]:
    """Return the text that best explains all `posteriors`, and a confidence from 0 to 1.

    Each reading's log probability is weighted by its confidence. With `allow_new_text`, the search also
    applies single edits towards the other readings, so it can find a text that none of them has.
    Words of `vocabulary` are favored in every reading, as they were in the choice of its own text.
    """
    legible = sorted((p for p in posteriors if p.text), key=lambda posterior: -posterior.confidence)
    if len(legible) <= 1:
        return (legible[0].text, legible[0].confidence) if legible else ("", 0.0)

    def compute_score(text: str) -> float:
        odds = WORD_ODDS if is_common_word(text, vocabulary) else 1
        score = 0.0
        for posterior in legible:
            probability = posterior.compute_probability(text)
            if text.lower() != posterior.text.lower():
                probability *= odds / (1 + (odds - 1) * probability)
            if is_fragment(posterior.text, text):
                probability = max(probability, _TRUNCATION_PROBABILITY * posterior.confidence)
            score += posterior.confidence * math.log(probability + _OUTLIER_PROBABILITY)
        return score

    texts = list(dict.fromkeys(posterior.text for posterior in legible))
    best = max(texts, key=compute_score)
    while allow_new_text:
        edited = max(
            [best, *(edit for text in texts for edit in _list_single_edits(best, text))], key=compute_score
        )
        if edited == best:
            break
        best = edited
    return best, _compute_confidence(best, legible)


def _list_single_edits(source: str, target: str) -> list[str]:
    """Return `source` with each of the edits that lead to `target`, one at a time."""
    return [
        source[: edit.src_pos]
        + ("" if edit.tag == "delete" else target[edit.dest_pos])
        + source[edit.src_pos + (edit.tag != "insert") :]
        for edit in Levenshtein.editops(source, target)
    ]


def _compute_confidence(text: str, posteriors: Sequence[Posterior]) -> float:
    """Agreeing readings raise the best probability, and confident readings of other texts lower it."""
    # Whether a comma or a bracket is in the crop depends on the box, so such a difference is no conflict.
    word = text.lower().strip(OUTER_PUNCTUATION)
    probabilities = [
        min(
            1.0,
            max(
                p.compute_probability(text), p.confidence * (p.text.lower().strip(OUTER_PUNCTUATION) == word)
            ),
        )
        for p in posteriors
    ]
    best_total = sum(max(p.confidence, own) for p, own in zip(posteriors, probabilities, strict=True))
    agreement = sum(probabilities) / (best_total + 1e-9)
    # Readings of one word err alike, so each further one counts half as much as an independent one.
    highest, *others = sorted(probabilities, reverse=True)
    doubt = (1 - highest) * math.prod(1 - probability / 2 for probability in others)
    return float((1 - doubt) * agreement**_AGREEMENT_EXPONENT)
