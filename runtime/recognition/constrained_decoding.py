"""Beam search for the most probable text that a `TextConstraint` accepts.

The search edits the recognizer's best path. It can replace, delete or insert a character only where the
recognizer gave that edit a minimum probability, so a constraint cannot create a character.
"""

import dataclasses
import functools
import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..geometry.lines import join_words
from ..results import Reading, Span, Word
from ..specs import UNKNOWN_CHARACTER
from ..text.bidi import compute_logical_order, join_in_logical_order
from ..text.constraint import TextConstraint, TextMatch
from ..text.normalization import fold_letters

_BEAM_WIDTH = 12  # Prefixes; empirical.
# The probability that the recognizer must give an edit; chosen on MLT's training words and on rendered
# seven-segment displays. Punctuation is never inserted: a misplaced point reached 0.35 there.
_MIN_EDIT_PROBABILITY = 0.05
_MIN_INSERTION_PROBABILITY = 0.25
_MIN_PUNCTUATION_PROBABILITY = 0.2
_CONFUSION_GROUPS = ("0OoDQ", "1Il|", "5Ss", "8B", "2Zz", "6G")
# The fraction of a character's probability that a confusable one gets at least; empirical.
_CONFUSION_WEIGHT = 0.1
_VARIANT_WEIGHT = 0.5  # For the other case, and for the letter without its accent.
_CONFIDENCE_EXPONENT = 1 / 4  # Compensates for probabilities that lack the constraint's prior; empirical.
_LEADING_PUNCTUATION = ":;!?([\"'"  # Without the point and the comma, which change a number.
_TRAILING_PUNCTUATION = ".,:;!?)]\"'"

Slot = dict[str, float]
"""The probability of each alternative at one position of a text. The empty string is a deletion."""


class ConstrainedDecoder:
    """Restricts the readings of a recognizer with `alphabet` to the texts that `constraint` accepts."""

    def __init__(self, alphabet: Sequence[str], constraint: TextConstraint) -> None:
        self._alphabet = alphabet
        self._constraint = constraint

    def decode(self, probabilities: np.ndarray, greedy: Reading) -> Reading:
        """Constrain each word of `greedy`, the greedy decoding of `probabilities` (time steps, classes).

        A word without an acceptable decoding gets an empty text. If a pattern can span words, `greedy` is
        returned, and `select_words` applies the constraint to the whole line.
        """
        if self._constraint.spans_words:
            return greedy
        if not greedy.spans:
            return self._decode_word(probabilities, greedy)
        spans = []
        for span in greedy.spans:
            word = self._decode_word(span.select_steps(probabilities), Reading(span.text, span.confidence))
            spans.append(Span(word.text, word.confidence, span.start, span.end))
        matches = [span for span in spans if span.text]
        confidence = min((span.confidence for span in matches), default=0.0)
        return Reading(join_in_logical_order([span.text for span in matches], " "), confidence, tuple(spans))

    def select_words(self, word: Word) -> list[Word]:
        """Return the matches in a finished word or line, each with the name of its pattern."""
        deadline = self._constraint.compute_deadline()
        parts = word.parts or (word,)
        if self._constraint.spans_words:
            return list(self._find_line_matches(word, parts, deadline))
        matches = [
            (part, match) for part in parts if (match := self._constraint.match_text(part.text, deadline))
        ]
        return [
            dataclasses.replace(_extract_parts(word, [part for part, _ in group]), pattern=name)
            for name, group in itertools.groupby(matches, key=lambda pair: pair[1].pattern_name)
        ]

    def select_reading(self, reading: Reading) -> Reading:
        """Constrain a crop's reading as a whole, if `decode` left that to `select_words`."""
        if not self._constraint.spans_words:
            return reading
        deadline = self._constraint.compute_deadline()
        beam = self._extend_beam({"": 1.0}, map(_build_character_slot, reading.text), deadline)
        match, probability = self._select_match(beam, deadline)
        return Reading(
            match.text if match else "", (reading.confidence * probability) ** _CONFIDENCE_EXPONENT
        )

    def _decode_word(self, probabilities: np.ndarray, greedy: Reading) -> Reading:
        deadline = self._constraint.compute_deadline()
        for text in dict.fromkeys((greedy.text, _strip_punctuation(greedy.text))):
            if match := self._constraint.match_text(text, deadline):
                return Reading(match.text, greedy.confidence**_CONFIDENCE_EXPONENT)
        slots = list(self._iter_slots(probabilities))
        order = compute_logical_order([max(slot, key=slot.__getitem__, default="") for slot in slots])
        beam = self._extend_beam({"": 1.0}, (slots[index] for index in order), deadline)
        match, probability = self._select_match(beam, deadline)
        return Reading(match.text if match else "", min(1.0, probability) ** _CONFIDENCE_EXPONENT)

    def _find_line_matches(self, line: Word, parts: tuple[Word, ...], deadline: float) -> Iterator[Word]:
        """Yield the leftmost longest runs of `parts` that are accepted, with look-alikes substituted."""
        start = 0
        while start < len(parts):
            best = None
            beam = {"": 1.0}
            for end in range(start + 1, len(parts) + 1):
                text = parts[end - 1].text if end == start + 1 else f" {parts[end - 1].text}"
                stem = _strip_punctuation(text) if end == start + 1 else text.rstrip(_TRAILING_PUNCTUATION)
                stem_beam = self._extend_beam(beam, map(_build_character_slot, stem), deadline)
                beam = self._extend_beam(beam, map(_build_character_slot, text), deadline)
                match, probability = self._select_match(beam | stem_beam, deadline)
                if match:
                    best = end, match, probability
                if not beam:
                    break
            if best is None:
                start += 1
                continue
            end, match, probability = best
            word = _extract_parts(line, list(parts[start:end]))
            confidence = (word.confidence * probability) ** _CONFIDENCE_EXPONENT
            yield dataclasses.replace(
                word, text=match.text, confidence=confidence, pattern=match.pattern_name
            )
            start = end

    def _iter_slots(self, probabilities: np.ndarray) -> Iterator[Slot]:
        """Yield one slot for each run of equal classes in the best path."""
        path = probabilities.argmax(1).tolist()
        start = 0
        for label, run in itertools.groupby(path):
            end = start + len(list(run))
            steps = probabilities[start:end].copy()
            # A neighbor's class, in an adjacent step, continues that character and is no new one.
            previous_label = path[start - 1] if start else 0
            next_label = path[end] if end < len(path) else 0
            for index, neighbor in ((0, previous_label), (-1, next_label)):
                if neighbor:
                    steps[index, 0] += steps[index, neighbor]
                    steps[index, neighbor] = 0
            yield self._build_slot(steps, is_gap=label == 0 or self._alphabet[label - 1] == " ")
            start = end

    def _build_slot(self, steps: np.ndarray, is_gap: bool) -> Slot:
        peaks = steps[:, 1:].max(0)
        slot = {"": 1.0 if is_gap else float(steps[:, 0].prod())}
        if slot[""] < _MIN_EDIT_PROBABILITY:
            slot.clear()
        threshold = _MIN_INSERTION_PROBABILITY if is_gap else _MIN_EDIT_PROBABILITY
        for index in np.flatnonzero(peaks >= threshold).tolist():
            character = self._alphabet[index]
            probability = float(peaks[index])
            is_supported = character.isalnum() or (not is_gap and probability >= _MIN_PUNCTUATION_PROBABILITY)
            if is_supported and character != " ":
                for alternative, weight in _build_character_slot(character).items():
                    slot[alternative] = max(slot.get(alternative, 0.0), weight * probability)
        return slot

    def _extend_beam(
        self, beam: dict[str, float], slots: Iterable[Slot], deadline: float
    ) -> dict[str, float]:
        """Append one alternative of each slot to the prefixes in `beam`, and keep the most probable."""
        for slot in slots:
            candidates: dict[str, float] = defaultdict(float)
            for (prefix, probability), (character, weight) in itertools.product(beam.items(), slot.items()):
                if not character or self._constraint.is_prefix(prefix + character, deadline):
                    candidates[prefix + character] += probability * weight
            beam = dict(heapq.nlargest(_BEAM_WIDTH, candidates.items(), key=lambda item: item[1]))
            if not beam:
                break
        return beam

    def _select_match(self, beam: dict[str, float], deadline: float) -> tuple[TextMatch | None, float]:
        for text, probability in sorted(beam.items(), key=lambda item: -item[1]):
            if match := self._constraint.match_text(text, deadline):
                return match, probability
        return None, 0.0


def _strip_punctuation(text: str) -> str:
    return text.lstrip(_LEADING_PUNCTUATION).rstrip(_TRAILING_PUNCTUATION)


@functools.cache
def _build_character_slot(character: str) -> Slot:
    """Return `character` and its look-alikes with their weights; nothing for `UNKNOWN_CHARACTER`."""
    if character == UNKNOWN_CHARACTER:
        return {}
    slot = {other: _CONFUSION_WEIGHT for group in _CONFUSION_GROUPS if character in group for other in group}
    base = fold_letters(character)
    slot |= {
        other: _VARIANT_WEIGHT for other in (character.swapcase(), base, base.swapcase()) if len(other) == 1
    }
    return slot | {character: 1.0}


def _extract_parts(line: Word, parts: list[Word]) -> Word:
    """Return `line` reduced to some of its `parts`."""
    if len(parts) >= len(line.parts):
        return line
    word = join_words(parts, np.array([part.quad for part in parts]))
    word = dataclasses.replace(word, time=line.time, utc=line.utc)
    if line.track is not None:  # The matches of one line must not share its track.
        word.track = parts[0].track
        word.start = min(part.start or 0.0 for part in parts)
        word.end = max(part.end or 0.0 for part in parts)
    return word
