"""Keys for comparing words."""

import unicodedata

# The Latin letters that have no Unicode decomposition, as people type them without their key.
_ASCII_SPELLINGS = str.maketrans(
    dict(zip("łŁøØđĐðÐħĦı", "lLoOdDdDhHi", strict=True))
    | {"ß": "ss", "ẞ": "SS", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "þ": "th", "Þ": "TH"}
)


def strip_accents(text: str) -> str:
    """Return the NFKD form of `text` without combining marks, and with ASCII apostrophes."""
    characters = unicodedata.normalize("NFKD", text.replace("\u2019", "'"))
    return "".join(character for character in characters if not unicodedata.combining(character))


def fold_letters(text: str) -> str:
    """Return `text` with every Latin letter in ASCII and in its own case: Łódź is Lodz, Straße is Strasse."""
    return strip_accents(text).translate(_ASCII_SPELLINGS)


def normalize_text(text: str) -> str:
    """Return the letters and digits of `text`, in lower case and folded by `fold_letters`."""
    return "".join(filter(str.isalnum, fold_letters(text).lower()))


def has_digit(text: str) -> bool:
    """Return whether `text` contains a digit, as codes and numbers do and words do not."""
    return any(map(str.isdigit, text))


def strip_punctuation(text: str) -> str:
    """Return the letters and digits of `text`, in lower case and with their accents."""
    return "".join(filter(str.isalnum, text.lower()))


def is_fragment(part: str, whole: str) -> bool:
    """Return whether `part` is `whole` without some of its letters or digits at either end."""
    part, whole = strip_punctuation(part), strip_punctuation(whole)
    return len(part) < len(whole) and part in whole
