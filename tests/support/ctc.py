"""Recognizer outputs with known probabilities."""

import numpy as np

ALPHABET = "abcoO0- "


def make_probabilities(*steps, alphabet=ALPHABET):
    """Return (time steps, classes). A step is a character, with _ for the blank, or maps them to values."""
    rows = np.zeros((len(steps), len(alphabet) + 1), np.float32)
    for row, step in zip(rows, steps, strict=True):
        for character, probability in ({step: 1} if isinstance(step, str) else step).items():
            row[("_" + alphabet).index(character)] = probability
    return rows
