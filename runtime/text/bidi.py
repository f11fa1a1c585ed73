"""Right-to-left text. A CTC recognizer reads from left to right, so it gives Arabic and Hebrew reversed."""

import itertools
import unicodedata
from collections.abc import Sequence

_RIGHT_TO_LEFT_CLASSES = ("R", "AL")
_LEFT_TO_RIGHT_CLASSES = ("L", "EN", "AN")  # Letters, and digits, which keep their order in every script.


def is_right_to_left(text: str) -> bool:
    """Return whether `text` has a letter of a right-to-left script."""
    return not text.isascii() and any(unicodedata.bidirectional(c) in _RIGHT_TO_LEFT_CLASSES for c in text)


def compute_logical_order(items: Sequence[str]) -> list[int]:
    """Return the indices of `items`, characters or words from left to right, in the order they are read.

    If any item is right-to-left, the order is reversed, except within each run of left-to-right items.
    This is the Unicode bidirectional algorithm for one level of embedding.
    """
    indices = list(range(len(items)))
    if not any(map(is_right_to_left, items)):
        return indices
    order = []
    for is_reversed, group in itertools.groupby(
        reversed(indices), lambda index: is_right_to_left(items[index])
    ):
        run = list(group)
        strong = [position for position, index in enumerate(run) if _has_left_to_right(items[index])]
        if strong and not is_reversed:  # Punctuation at either end of the run belongs to the line.
            run[strong[0] : strong[-1] + 1] = reversed(run[strong[0] : strong[-1] + 1])
        order += run
    return order


def join_in_logical_order(items: Sequence[str], separator: str = "") -> str:
    """Join `items`, characters or words from left to right, in the order they are read."""
    text = separator.join(items)
    if not is_right_to_left(text):
        return text
    return separator.join(items[index] for index in compute_logical_order(items))


def _has_left_to_right(text: str) -> bool:
    return any(unicodedata.bidirectional(character) in _LEFT_TO_RIGHT_CLASSES for character in text)
