"""CTC decoding. Class 0 is the blank, and class i is `alphabet[i - 1]`."""

import functools
import heapq
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np

from ..kernels.alignment import compute_ctc_probability
from ..results import Reading, Span
from ..text.bidi import join_in_logical_order

_MIN_OTHER_CASE_PROBABILITY = 0.02  # Above it, a letter's case is uncertain.
_MIN_REFINED_CONFIDENCE = 0.1  # Below it, no other text is likely to be confident; empirical.
_BEAM_WIDTH = 10  # Prefixes; empirical.
_MIN_BEAM_PROBABILITY = 0.01  # Of a class at a time step; empirical.


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    """Return the softmax of `logits` over the last axis."""
    exponentials = np.exp(logits - logits.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


@functools.cache
def _get_swapped_case_classes(alphabet: Sequence[str]) -> np.ndarray:
    """Map each class to that of the same letter in the other case or, if there is none, to itself."""
    classes = {entry: index for index, entry in enumerate(alphabet, 1)}
    swapped = (classes.get(entry.swapcase(), classes[entry]) for entry in alphabet)
    return np.array([0, *swapped], np.int32)


def decode_greedy(probabilities: np.ndarray, alphabet: Sequence[str]) -> Reading:
    """Decode the best path through `probabilities` (time steps, classes). `alphabet` is a string or tuple.

    The confidence is the case-insensitive probability of the text over all alignments. For several
    words it is that of the least probable word, and `Reading.spans` lists them from left to right.
    Right-to-left text is returned in logical order.
    """
    swapped_classes = _get_swapped_case_classes(alphabet)
    classes, steps = _collapse_best_path(probabilities, swapped_classes)
    entries = [alphabet[index - 1] for index in classes.tolist()]
    labels = np.sort(np.column_stack([classes, swapped_classes[classes]]))
    if " " in alphabet:  # A space counts as a blank, since it changes no letter.
        probabilities = probabilities.copy()
        probabilities[:, 0] += probabilities[:, alphabet.index(" ") + 1]
    if " " not in entries:
        confidence = _compute_confidence(probabilities, labels) if entries else 0.0
        return Reading(join_in_logical_order(entries), confidence)

    words = [match.span() for match in re.finditer(r"\S+", "".join(entry[0] for entry in entries))]
    # A boundary lies halfway between the last character of one word and the first of the next.
    boundaries = [
        (steps[end - 1] + steps[start] + 1) / 2 / len(probabilities)
        for (_, end), (start, _) in pairwise(words)
    ]
    spans = []
    for (start, end), interval in zip(words, pairwise([0.0, *boundaries, 1.0]), strict=False):
        span = Span(join_in_logical_order(entries[start:end]), 0.0, *interval)
        confidence = _compute_confidence(span.select_steps(probabilities), labels[start:end])
        spans.append(span._replace(confidence=confidence))
    confidence = min((span.confidence for span in spans), default=0.0)
    return Reading(join_in_logical_order(entries).strip(), confidence, tuple(spans) if len(spans) > 1 else ())


def decode_beam(probabilities: np.ndarray, alphabet: Sequence[str]) -> list[tuple[str, float]]:
    """Return the most probable texts of one word, best first, each with a lower bound on its probability."""
    steps, classes = (probabilities > _MIN_BEAM_PROBABILITY).nonzero()
    choices = zip(steps.tolist(), classes.tolist(), probabilities[steps, classes].tolist(), strict=True)
    beam: dict[tuple[str, int], float] = {("", 0): 1.0}  # By prefix and last class.
    for _, step_choices in groupby(choices, key=lambda choice: choice[0]):
        extended: dict[tuple[str, int], float] = defaultdict(float)
        for _, label, weight in step_choices:
            entry = alphabet[label - 1].strip() if label else ""
            for (prefix, last_label), probability in beam.items():
                extended[prefix if label == last_label else prefix + entry, label] += probability * weight
        if len(extended) > _BEAM_WIDTH:
            extended = {
                key: extended[key] for key in heapq.nlargest(_BEAM_WIDTH, extended, extended.__getitem__)
            }
        beam = extended
    totals: dict[str, float] = defaultdict(float)
    for (text, _), probability in beam.items():
        totals[text] += probability
    return sorted(totals.items(), key=lambda item: -item[1])


def refine_reading(greedy: Reading, probabilities: np.ndarray, alphabet: Sequence[str]) -> Reading:
    """Return the most probable text of one word, which need not be its `greedy` decoding.

    The best path omits a character whose probability is spread over two time steps.
    """
    if not _MIN_REFINED_CONFIDENCE < greedy.confidence < 0.5:
        return greedy
    text, probability = decode_beam(probabilities, alphabet)[0]
    is_better = probability > greedy.confidence and text.lower() != greedy.text.lower()
    return Reading(join_in_logical_order(text), probability) if text and is_better else greedy


def _collapse_best_path(
    probabilities: np.ndarray, swapped_classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes of the best path without blanks and repeats, and the first time step of each."""
    path = probabilities.argmax(1).astype(np.int32)
    is_first_step = path != 0
    is_first_step[1:] &= path[1:] != path[:-1]
    # Where both cases of one letter have similar probabilities, the path can hold one after the other. Two
    # confident cases, as in "McCoy", are two letters.
    for step in np.flatnonzero(is_first_step[1:] & (swapped_classes[path[1:]] == path[:-1])).tolist():
        other_case = max(probabilities[step, path[step + 1]], probabilities[step + 1, path[step]])
        is_first_step[step + 1] = other_case < _MIN_OTHER_CASE_PROBABILITY
    (steps,) = is_first_step.nonzero()
    return path[steps], steps


def _compute_confidence(probabilities: np.ndarray, labels: np.ndarray) -> float:
    probabilities = np.ascontiguousarray(probabilities, np.float32)
    return min(1.0, compute_ctc_probability(probabilities, labels, np.zeros((len(labels) + 1, 2))))
