"""Whether a recognizer's alphabet can spell a word, or any match of a regular expression."""

from typing import NamedTuple

import regex

from ..specs import UNKNOWN_CHARACTER
from .normalization import fold_letters

_TOKEN = regex.compile(
    r"""
      (?P<negative> \(\?<?! )
    | (?P<empty> [$^] | \\[bBAZzGKmM] | \\[1-9]\d* | \\g<\w+> | \(\?P=\w+\)
        | \(\?\#[^)]*\) | \(\?[a-zA-Z-]+\) )
    | (?P<group> \( (?: \? (?: <?= | P?<\w+> | [a-zA-Z-]*: | [>|] ) )? )
    | (?P<operator> [)|*+?] | \{\d*,?\d*\} )
    | (?P<atom>
          \[ \^? \]? (?: \[:\w+:\] | \\. | [^\]] )* \]
        | \\[pPN]\{[^}]*\} | \\[pP]\w | \\x\w{2} | \\u\w{4} | \\U\w{8} | \\0\d{0,2} | \\. | .
      )
    """,
    regex.VERBOSE | regex.DOTALL,
)
# Verbose mode, version 1 sets and fuzzy matching change what the tokens mean.
_UNSUPPORTED_SYNTAX = regex.compile(r"\(\?[a-zA-Z]*[xV]|\{[^{}]*[eids]<?[^{}]*<[^{}]*\}|\{[eids]\}")


class PatternSpelling(NamedTuple):
    is_spellable: bool
    """Whether the pattern can match a non-empty text of the alphabet."""
    unspellable_atoms: list[str]
    """The literals, escapes and sets that match no character of the alphabet."""


def find_unspellable_character(word: str, alphabet: str) -> str | None:
    """Return the first character of `word` that a recognizer with `alphabet` cannot read, in either case.

    An accented letter counts as its base letter only for an alphabet without `UNKNOWN_CHARACTER`, whose
    recognizer reads it so.
    """
    for character in word:
        candidates = {character}
        if not (character.isalpha() and UNKNOWN_CHARACTER in alphabet):
            candidates.add(fold_letters(character))
        candidates |= {candidate.swapcase() for candidate in candidates}
        if not any(len(c) == 1 and c in alphabet and c != UNKNOWN_CHARACTER for c in candidates):
            return character
    return None


def analyze_pattern(expression: str, alphabet: str) -> PatternSpelling:
    """Find what `alphabet` cannot spell of a valid `expression`. Where in doubt, it counts as spellable."""
    if _UNSUPPORTED_SYNTAX.search(expression):
        return PatternSpelling(True, [])
    # Each atom is replaced by one that always or never matches the empty text, and the regular expression
    # engine then evaluates the alternatives and quantifiers.
    skeleton = []
    unspellable_atoms = []
    has_spellable_atom = False
    try:
        for token in _TOKEN.finditer(expression):
            if token["atom"] and not _matches_any_character(token[0], alphabet, expression):
                unspellable_atoms.append(token[0])
                skeleton.append("(?:(?!))")
            elif token["atom"] or token["empty"]:
                has_spellable_atom |= bool(token["atom"])
                skeleton.append("(?:)")
            else:
                skeleton.append("(?:|" if token["negative"] else "(?:" if token["group"] else token[0])
        is_satisfiable = regex.fullmatch("".join(skeleton), "", timeout=1) is not None
    except (regex.error, TimeoutError):  # Rare syntax, such as recursion or a conditional.
        return PatternSpelling(True, [])
    return PatternSpelling(has_spellable_atom and is_satisfiable, list(dict.fromkeys(unspellable_atoms)))


def can_match_space(expression: str) -> bool:
    """Return whether any literal, escape or set of a valid `expression` matches a space."""
    atoms = [token[0] for token in _TOKEN.finditer(expression) if token["atom"]]
    try:
        return any(_matches_any_character(atom, " ", expression) for atom in atoms)
    except regex.error:
        return True


def _matches_any_character(atom: str, alphabet: str, expression: str) -> bool:
    flags = regex.IGNORECASE if regex.search(r"\(\?[a-zA-Z]*i", expression) else 0
    return regex.search(atom, alphabet.replace(UNKNOWN_CHARACTER, ""), flags) is not None
