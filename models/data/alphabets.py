"""Alphabets: a recognizer's characters, in class order, without the CTC blank."""

import itertools
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.files import read_text
from e2vts.runtime.specs import FIRST_PLACEHOLDER, PRINTABLE_ASCII, UNKNOWN_CHARACTER
from e2vts.runtime.text.normalization import strip_accents

_ACCENTED_LETTERS = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿāăąćċčďđēėęěġģħīįķĺļľłńņňőœŕřśşšťūůűųźżžșțğ"
LATIN_ALPHABET = (
    PRINTABLE_ASCII
    + _ACCENTED_LETTERS
    + _ACCENTED_LETTERS.upper()
    + "ßıİ€£¥°µ×±½²«»¿¡"
    + UNKNOWN_CHARACTER
    + " "
)
"""The Latin letters of the European Union's languages and of Turkish, common symbols and a space."""

# Typographic forms become the characters that people type, and marks that are no part of a word are omitted.
_TYPED_FORMS = str.maketrans("\u2018\u2019\u00b4\u201c\u201d\u201e\u2013\u2014ºţŢ", "'''\"\"\"--°țȚ", "®™©•·")


def convert_to_alphabet(text: str, alphabet: str) -> str | None:
    """Return the label that a recognizer with `alphabet` should give for `text`, or None if it has none.

    If the alphabet has `UNKNOWN_CHARACTER`, that stands for each character outside it, and once for a whole
    word of another script, some of whose letters look Latin. Otherwise accents and case are dropped as
    needed.
    """
    characters = set(alphabet)
    text = unicodedata.normalize("NFC", text if " " in characters else text.replace(" ", ""))
    if not characters.issuperset(text):
        text = text.translate(_TYPED_FORMS)
    if UNKNOWN_CHARACTER in characters and text:
        letters = [character for character in text if character.isalpha()]
        if letters and characters.isdisjoint(letters):
            return UNKNOWN_CHARACTER
        return "".join(character if character in characters else UNKNOWN_CHARACTER for character in text)
    base = strip_accents(text)
    spellings = (text, base, base.lower(), base.upper())
    return next((spelling for spelling in spellings if spelling and characters.issuperset(spelling)), None)


def read_alphabet(source: str, directory: Path = Path()) -> str:
    """Read the file `source` in `directory`, with one class a line or one line; else return `source`."""
    if not os.path.isfile(directory / source):
        if source.lower().endswith((".txt", ".csv")):
            raise E2vtsError(f"{directory / source}: no such file")
        return _require_nonempty(source, "the alphabet")
    lines = [line for line in read_text(directory / source).split("\n") if line]
    if len(lines) > 1:
        return join_entries([line.strip(" \t") or " " for line in lines])
    return _require_nonempty("".join(lines), source)


def join_entries(entries: Sequence[str]) -> str:
    """Return the classes `entries` as one string, separated by newlines if any is not one character."""
    return ("\n" if any(len(entry) > 1 for entry in entries) else "").join(entries)


def encode_entries(alphabet: str) -> tuple[str, str]:
    """Return the `alphabet` and `long_entries` of a `RecognizerSpec`, for a result of `join_entries`."""
    entries = alphabet.split("\n") if "\n" in alphabet else list(alphabet)
    placeholders = map(chr, itertools.count(FIRST_PLACEHOLDER))
    characters = [next(placeholders) if len(entry) > 1 else entry for entry in entries]
    return "".join(characters), "\n".join(entry for entry in entries if len(entry) > 1)


def require_single_characters(alphabet: str) -> str:
    """Return `alphabet`, a result of `join_entries`, unless an entry has several code points."""
    if long_entries := encode_entries(alphabet)[1]:
        raise E2vtsError(
            f"the alphabet's line {long_entries.splitlines()[0]!r} is not one character, "
            "which only an ONNX model supports"
        )
    return alphabet


def _require_nonempty(alphabet: str, name: str) -> str:
    if not alphabet:
        raise E2vtsError(f"{name} is empty")
    return alphabet


def check_alphabet_length(alphabet: str | None, class_count: int) -> str:
    """Return `alphabet` if it has one character for each of `class_count` CTC classes but the blank."""
    if not alphabet:
        raise E2vtsError(
            f"the model does not say which {class_count - 1} characters it reads; give --alphabet"
        )
    if len(require_single_characters(alphabet)) != class_count - 1:
        raise E2vtsError(
            f"the model reads {class_count - 1} characters, but the alphabet has {len(alphabet)}"
        )
    return alphabet
