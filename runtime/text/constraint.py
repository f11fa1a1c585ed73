"""The texts that the user's patterns and lexicon accept."""

import bisect
import logging
import time
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import regex

from ..errors import E2vtsError
from ..options import NamedPattern
from ..specs import UNKNOWN_CHARACTER
from .normalization import fold_letters
from .spelling import analyze_pattern, can_match_space, find_unspellable_character

logger = logging.getLogger("e2vts")

TIME_LIMIT_SECONDS = 0.5
"""CPU time for matching one word or line: hundreds of times what a pattern without backtracking needs."""


class TextMatch(NamedTuple):
    text: str
    """The spelling to report."""
    pattern_name: str | None


class TextConstraint:
    """Accepts the full matches of `patterns`, and the words of `lexicon` regardless of case and accents.

    Matching methods take a `deadline` from `compute_deadline`. After it no pattern matches, and a
    warning is logged once.

    Args:
        patterns: In order of precedence.
        lexicon: An entry with spaces counts as its separate words.
        alphabet: The recognizer's characters.
        allow_spaces: Whether words are joined into lines, so that a pattern can span spaces.

    Attributes:
        spans_words: Whether some pattern can match several words of a line.

    Raises:
        E2vtsError: A pattern is invalid, or `alphabet` cannot spell a pattern or a word of `lexicon`.
    """

    def __init__(
        self,
        patterns: Sequence[NamedPattern],
        lexicon: Sequence[str],
        alphabet: str,
        allow_spaces: bool = False,
    ) -> None:
        characters = alphabet.replace(" ", "") + (" " if allow_spaces else "")
        self._patterns = [(name, _compile_pattern(expression, characters)) for name, expression in patterns]
        self.spans_words = allow_spaces and any(can_match_space(pattern.expression) for pattern in patterns)
        words = unicodedata.normalize("NFC", " ".join(lexicon)).split()
        _check_lexicon(words, alphabet)
        self._spellings: dict[str, list[str]] = {}
        for word in words:
            self._spellings.setdefault(_fold_text(word), []).append(word)
        self._sorted_keys = sorted(self._spellings)
        self._has_warned = False

    @staticmethod
    def compute_deadline() -> float:
        """Return the deadline for one word or line, on the calling thread's CPU clock."""
        return time.thread_time() + TIME_LIMIT_SECONDS

    def match_text(self, text: str, deadline: float) -> TextMatch | None:
        """Return the first pattern or the closest lexicon word that accepts `text`, or None."""
        if not text or UNKNOWN_CHARACTER in text:
            return None
        for name, pattern in self._patterns:
            if self._matches_pattern(pattern, text, deadline, partial=False):
                return TextMatch(text, name)
        spellings = self._spellings.get(_fold_text(text))
        if not spellings:
            return None
        return TextMatch(max(spellings, key=lambda word: (word == text, word.lower() == text.lower())), None)

    def is_prefix(self, text: str, deadline: float) -> bool:
        """Return whether some accepted text starts with `text`."""
        key = _fold_text(text)
        index = bisect.bisect_left(self._sorted_keys, key)
        if index < len(self._sorted_keys) and self._sorted_keys[index].startswith(key):
            return True
        return any(
            self._matches_pattern(pattern, text, deadline, partial=True) for _, pattern in self._patterns
        )

    def _matches_pattern(
        self, pattern: "regex.Pattern[str]", text: str, deadline: float, partial: bool
    ) -> bool:
        timeout = deadline - time.thread_time()
        try:
            if timeout > 0:
                return pattern.fullmatch(text, partial=partial, timeout=timeout) is not None
        except TimeoutError:
            pass
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                "the pattern %r exceeded the limit of %g s on %r; such words are omitted, so remove its "
                "nested or overlapping repetitions",
                pattern.pattern,
                TIME_LIMIT_SECONDS,
                text,
            )
        return False


def _compile_pattern(expression: str, characters: str) -> "regex.Pattern[str]":
    expression = unicodedata.normalize("NFC", expression)
    try:
        pattern = regex.compile(expression)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise E2vtsError(f"the pattern {expression!r} is not a regular expression: {error}") from None
    is_spellable, atoms = analyze_pattern(expression, characters)
    missing = ", ".join(map(repr, analyze_pattern(expression, characters + " ").unspellable_atoms))
    if not is_spellable:
        if atoms and analyze_pattern(expression, characters + " ").is_spellable:
            raise E2vtsError(f"the pattern {expression!r} needs a space, so it matches only with --lines")
        cause = f"the recognizer's alphabet lacks {missing}" if missing else "it has no characters"
        raise E2vtsError(f"the pattern {expression!r} can never match: {cause}")
    if missing:
        logger.warning("part of the pattern %r can never match: the alphabet lacks %s", expression, missing)
    return pattern


def _check_lexicon(words: list[str], alphabet: str) -> None:
    missing = {
        character for character in set("".join(words)) if find_unspellable_character(character, alphabet)
    }
    unspellable = [word for word in words if not missing.isdisjoint(word)] if missing else []
    if unspellable:
        character = find_unspellable_character(unspellable[0], alphabet)
        others = f" (nor can {len(unspellable) - 1} more)" if len(unspellable) > 1 else ""
        raise E2vtsError(
            f"the lexicon's {unspellable[0]!r} can never be read{others}: "
            f"the recognizer's alphabet lacks {character!r}"
        )


def _fold_text(text: str) -> str:
    return text.lower() if text.isascii() else fold_letters(text).casefold()
