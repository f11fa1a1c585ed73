"""A prior for the letter O and the digit 0, which many fonts draw nearly alike."""

import re

import numpy as np

_NUMBER_WITH_LETTER_O = re.compile(r"(?<![^\W_])(?=[Oo]*[0-9])[0-9]*[Oo][0-9Oo]*(?![^\W_])")
_ZERO_ODDS = 10  # Against an O among digits, beyond the recognizer's own odds; empirical.


def favor_zeros(text: str, probabilities: np.ndarray, alphabet: str) -> np.ndarray | None:
    """Return `probabilities` (time steps, classes) with the prior applied, or None if `text` needs none.

    It applies if a run of digits in `text` holds an O, since numbering schemes avoid that letter.
    """
    if not _NUMBER_WITH_LETTER_O.search(text) or "0" not in alphabet:
        return None
    classes = [alphabet.index(character) + 1 for character in "0Oo" if character in alphabet]
    weighted = probabilities[:, classes]
    totals = weighted.sum(1, keepdims=True)
    weighted[:, 0] *= _ZERO_ODDS
    probabilities = probabilities.copy()
    probabilities[:, classes] = totals * weighted / (weighted.sum(1, keepdims=True) + 1e-12)
    return probabilities
