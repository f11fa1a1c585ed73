"""The record of a word."""

from typing import Any

from ..results import Word

Record = dict[str, Any]
"""One word as it is written; docs/runtime.md lists the keys."""


def build_record(source: str, word: Word) -> Record:
    """Return the JSON-serializable record of `word`, which was read from `source`."""
    return word.to_dict() | {"source": source}
