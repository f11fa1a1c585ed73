"""Reading lexicons and question files."""

import re
import unicodedata
from pathlib import Path

from ..errors import E2vtsError
from .files import read_text

# A quoted field as in CSV, which can hold separators, or a run of other text up to a field separator.
_FIELD = re.compile(
    r"""[^\S\t\n]*["“”]((?:[^"“”\n]|"")*)["“”](?=[^\S\t\n]*(?:[,;\t\n]|$))"""
    r"""|((?:[^;\t\n,]|,(?![^\S\t\n]*["“”]))+)"""
)
_NON_DATA_LINE = re.compile(
    r"^(?:sep=.|# .*|```\w*)$", re.MULTILINE
)  # Excel's hint, a comment or a code fence.
_NUMBER_WITH_COMMAS = re.compile(r"\d+(?:,\d+)+")
_GROUPED_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+")
_DECIMAL_NUMBER = re.compile(r"\d+,\d{1,2}")
# East Asian separators, and invisible characters that word processors and web pages leave behind.
_REPLACEMENTS = str.maketrans("\uff0c\u3001\uff1b", ",,;", "\u00ad\u200b\u2060\ufeff\x1a")


def read_word_list(path: Path) -> list[str]:
    """Read entries separated by newlines, tabs, semicolons or commas. Quoted entries are taken literally.

    A comma between digits belongs to the number in a file that has semicolons or tabs as separators.

    Raises:
        E2vtsError: The file is not UTF-8 text, or a comma could be either part of a number or a separator.
    """
    text = unicodedata.normalize("NFC", read_text(path)).translate(_REPLACEMENTS)
    if "\0" in text:
        raise E2vtsError(f"{path}: not UTF-8 text; save it as UTF-8")
    text = _NON_DATA_LINE.sub("", text)
    unquoted_text = _FIELD.sub(lambda field: field[2] or "", text)
    has_other_separator = ";" in unquoted_text or "\t" in unquoted_text
    has_separating_comma = re.search(r"(?<!\d),|,(?!\d)", unquoted_text) is not None

    def escape_commas(number: re.Match[str]) -> str:
        """Return the match with NUL in place of the commas that are not separators."""
        digits = number[0]
        if not (_GROUPED_NUMBER.fullmatch(digits) or _DECIMAL_NUMBER.fullmatch(digits)):
            return digits
        # "10,000" is no list, which would have to hold the number 000.
        is_round_number = re.fullmatch(r"[1-9]\d{0,2}(,000)+", digits) is not None
        is_lone_number = re.fullmatch(r"\d{1,2},\d{3}", digits) is not None and not has_separating_comma
        if has_other_separator or is_round_number or is_lone_number:
            return digits.replace(",", "\0")
        line_number = text.count("\n", 0, text.index(digits)) + 1
        raise E2vtsError(
            f"{path}, line {line_number}: {digits!r} may be one number or two; end each word with a semicolon"
        )

    entries = []
    for field in _FIELD.finditer(text):
        if field[2] is None:
            entries.append(field[1].replace('""', '"'))
        else:
            parts = _NUMBER_WITH_COMMAS.sub(escape_commas, field[2]).split(",")
            entries += [part.replace("\0", ",").strip().strip('"') for part in parts]
    return [" ".join(entry.split()) for entry in entries if entry.strip()]
