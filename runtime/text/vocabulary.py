"""A set of common words, stored as sorted CRC-32 values so that it loads without parsing."""

import array
import bisect
import zlib
from collections.abc import Iterable

OUTER_PUNCTUATION = ",.:;!?'\"()[]«»¿¡"
"""What can precede or follow a word without being part of it."""


def _hash_word(word: str) -> int:
    # Case folding would give the Turkish İ a combining dot.
    return zlib.crc32(word.strip(OUTER_PUNCTUATION).replace("İ", "i").casefold().encode())


def encode_vocabulary(words: Iterable[str]) -> bytes:
    """Return the file content from which `HashedVocabulary` looks up `words`."""
    return array.array("I", sorted(set(map(_hash_word, words)))).tobytes()


class HashedVocabulary:
    """Ignores case and outer punctuation. With 150,000 words, about 1 in 30,000 other strings matches too."""

    def __init__(self, content: bytes) -> None:
        self._hashes = memoryview(content).cast("I")

    def __contains__(self, word: object) -> bool:
        value = _hash_word(str(word))
        index = bisect.bisect_left(self._hashes, value)
        return index < len(self._hashes) and self._hashes[index] == value
