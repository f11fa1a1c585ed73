"""A prior for common words, which settles the letters that a recognizer is unsure of."""

from collections import defaultdict
from collections.abc import Container, Sequence

import numpy as np

from ..results import Reading, Span
from ..specs import UNKNOWN_CHARACTER
from ..text.normalization import has_digit
from .ctc import decode_beam

WORD_ODDS = 10
"""For a word of the vocabulary, beyond the recognizer's own odds; empirical, as are the values below."""
_MIN_LETTER_COUNT = 3  # Shorter strings are one edit away from several words. An accent counts as one.
_MIN_CONFIDENCE = 0.01  # Below it, a reading is seldom of text.
_MIN_CYRILLIC_LENGTH = 5  # Letters; a shorter code can spell a Cyrillic word by chance.
CYRILLIC_HOMOGLYPHS = "АВСЕНКМОРТХУасеорху"  # noqa: RUF001
"""The Cyrillic letters that have the shape of Latin ones."""
_LATIN_TO_CYRILLIC = str.maketrans("ABCEHKMOPTXYaceopxy", CYRILLIC_HOMOGLYPHS)


def apply_word_prior(
    greedy: Reading, probabilities: np.ndarray, alphabet: Sequence[str], vocabulary: Container[str]
) -> Reading:
    """Return the most probable text, and its posterior probability, if words of `vocabulary` are favored.

    `greedy` is the greedy decoding of `probabilities` (time steps, classes). It is returned unchanged if it
    has a digit, as codes do, or a character outside the alphabet. A Cyrillic word of `vocabulary`
    whose letters all look Latin becomes `UNKNOWN_CHARACTER`s, if `alphabet` has that class.
    Several words are decided one by one, unless they are the widely spaced parts of one.
    """
    if not greedy.spans:
        return _decide_word(greedy, probabilities, alphabet, vocabulary)

    def decide_span(span: Span) -> Span:
        steps = span.select_steps(probabilities)
        word = _decide_word(Reading(span.text, span.confidence), steps, alphabet, vocabulary)
        return Span(word.text, word.confidence, span.start, span.end)

    spans = tuple(map(decide_span, greedy.spans))
    confidence = min(span.confidence for span in spans)
    joined_text = "".join(span.text for span in greedy.spans)
    if joined_text in vocabulary and not all(span.text in vocabulary for span in spans):
        return Reading(joined_text, confidence)
    return Reading(" ".join(span.text for span in spans), confidence, spans)


def is_common_word(text: str, vocabulary: Container[str] | None) -> bool:
    """Return whether the prior favors `text`."""
    return vocabulary is not None and _is_prior_applicable(text) and text in vocabulary


def _is_prior_applicable(text: str) -> bool:
    letter_count = sum(map(str.isalpha, text)) + (not text.isascii())
    return letter_count >= _MIN_LETTER_COUNT and not has_digit(text) and UNKNOWN_CHARACTER not in text


def _decide_word(
    greedy: Reading, probabilities: np.ndarray, alphabet: Sequence[str], vocabulary: Container[str]
) -> Reading:
    text = greedy.text
    if greedy.confidence < _MIN_CONFIDENCE or not _is_prior_applicable(text):
        return greedy
    text = _resolve_vertical_bars(text, vocabulary)
    is_known = text in vocabulary
    if not is_known and _is_cyrillic_word(text, vocabulary) and UNKNOWN_CHARACTER in alphabet:
        return Reading(UNKNOWN_CHARACTER * len(text), greedy.confidence)
    greedy_weight = greedy.confidence * (WORD_ODDS if is_known else 1)
    weights = defaultdict(float, {text: greedy_weight})
    if WORD_ODDS * (1 - greedy.confidence) > greedy_weight:  # Otherwise no other word can win.
        spellings = {text.lower(): text}
        for candidate, probability in decode_beam(probabilities, alphabet):
            spelling = spellings.setdefault(candidate.lower(), candidate)
            if spelling != text and spelling in vocabulary:
                weights[spelling] += WORD_ODDS * probability
    known_weight = sum(weights.values()) - (0 if is_known else greedy_weight)
    best = max(weights, key=weights.__getitem__)
    return Reading(best, min(1.0, weights[best] / (1 + known_weight * (1 - 1 / WORD_ODDS))))


def _resolve_vertical_bars(text: str, vocabulary: Container[str]) -> str:
    """Return `text` with each later I as l, if only that is a word. Many fonts draw both as the same bar."""
    candidate = text[0] + text[1:].replace("I", "l")
    is_better = candidate != text and candidate[1:].islower() and text not in vocabulary
    return candidate if is_better and candidate in vocabulary else text


def _is_cyrillic_word(text: str, vocabulary: Container[str]) -> bool:
    return len(text) >= _MIN_CYRILLIC_LENGTH and text.translate(_LATIN_TO_CYRILLIC) in vocabulary
