"""Word lists with sampling weights, from wordfreq."""

import functools
import itertools
import re
import zlib
from typing import NamedTuple

import wordfreq

from e2vts.runtime.recognition.word_prior import CYRILLIC_HOMOGLYPHS
from e2vts.runtime.specs import PRINTABLE_ASCII
from e2vts.runtime.text.normalization import strip_accents

from .rng import RandomGenerator

# Words taken from each language. The counts follow how often each language is met on signs.
_WORD_COUNTS = {
    "en": 70_000, "fr": 20_000, "de": 20_000, "es": 10_000, "it": 8000, "pl": 6000, "pt": 5000, "tr": 5000,
    "sv": 4000, "cs": 4000, "nl": 3000, "id": 3000, "da": 3000, "fi": 3000, "hu": 3000, "ro": 3000,
    "sk": 2000, "sh": 2000, "sl": 2000, "lt": 2000, "lv": 2000, "ru": 12_000, "bg": 4000, "el": 8000,
}  # fmt: skip
_FOREIGN_LANGUAGES = ("ru", "bg", "el")
_CYRILLIC_WORD_COUNT = 50_000  # Russian words that are searched for those that look Latin
_SMALL_LIST_SIZE = 25_000  # words that wordfreq's "small" lists are sure to have
_COMMON_WORD_COUNT = 6000  # English words that are never held out
_HELD_OUT_ONE_IN = 25
# By length, the fraction of a language's ASCII words that count as common. Rarer ones are abbreviations.
_COMMON_FRACTIONS = {1: 0, 2: 0, 3: 0.1, 4: 0.4}
# Offensive words are excluded from the held-out set, which appears in reports and sample clips.
_BLOCKLIST = re.compile(
    "bombing|diarrh|fascis|heroin|isil|lmfao|masturb|rapist|redneck|sexist|slaught|suicid"
)
# wordfreq folds case, and with it ß to ss. German writes ß after a long vowel or a diphthong.
_SHARP_S = re.compile(r"(ei|ie|eu|äu|stra|gr[oöuü]|f[uü]|sü|spa|blo|st[oö]|gemä|^ma(?=ssn)|au(?=sse[nr]))ss")


class WordList(NamedTuple):
    words: list[str]
    cumulative_weights: list[float]

    def sample_word(self, rng: RandomGenerator) -> str:
        return rng.choices(self.words, cum_weights=self.cumulative_weights)[0]


class Vocabulary(NamedTuple):
    ascii: WordList
    """Mostly English. Words lose the accents that the alphabet lacks."""
    extended: WordList
    """Words that need characters of the alphabet beyond ASCII."""
    foreign: WordList
    """Words of scripts that the alphabet lacks."""


@functools.cache
def load_vocabulary(alphabet: str = PRINTABLE_ASCII, held_out: bool = False) -> Vocabulary:
    """Return the lower-case words for training, or with `held_out` the one in 25 that training omits."""
    letters = set(alphabet.lower())
    common_words = set(wordfreq.top_n_list("en", _COMMON_WORD_COUNT, "small"))
    ascii_words: dict[str, float] = {}
    extended_words: dict[str, float] = {}
    foreign_words: dict[str, float] = {}
    for language, count in _WORD_COUNTS.items():
        if held_out and language != "en" and alphabet.isascii():
            continue
        count = min(count, _SMALL_LIST_SIZE) if held_out else count
        for rank, word in enumerate(_load_words(language, count)):
            base = strip_accents(word)
            is_held_out = base not in common_words and zlib.crc32(base.encode()) % _HELD_OUT_ONE_IN == 0
            if is_held_out != held_out or not word.replace("'", "").isalpha():
                continue
            if held_out and _BLOCKLIST.match(base):
                continue
            if language == "de" and "ß" in letters:
                word = _SHARP_S.sub(r"\1ß", word)
            # Long words cost the most to train on, and signs have few.
            weight = (rank + 60) ** -0.68 * 0.8 ** max(0, len(word) - 7)
            if not word.isascii() and letters.issuperset(word):
                extended_words.setdefault(word, weight * count**0.7)
            elif base.isascii() and (language == "en" or not held_out):
                ascii_words.setdefault(
                    base, weight * (1 if language == "en" else 0.06 * min(1, count / 10_000))
                )
            elif not any(letter.isascii() for letter in base):
                foreign_words.setdefault(word, weight)
    return Vocabulary(*map(_build_word_list, (ascii_words, extended_words, foreign_words)))


def list_common_words() -> list[str]:
    """Return the lower-case words that a bundle favors among doubtful readings, or rejects as Cyrillic."""
    latin_words = [
        word
        for language, count in _WORD_COUNTS.items()
        if language not in _FOREIGN_LANGUAGES
        for rank, word in enumerate(_load_words(language, count))
        if (rank < count * _COMMON_FRACTIONS.get(len(word), 1) or (len(word) > 1 and not word.isascii()))
        and word.replace("'", "").isalpha()
    ]
    homoglyphs = set(CYRILLIC_HOMOGLYPHS.lower())
    return latin_words + list(filter(homoglyphs.issuperset, _load_words("ru", _CYRILLIC_WORD_COUNT)))


def _load_words(language: str, count: int) -> list[str]:
    return list(wordfreq.top_n_list(language, count, "large" if count > _SMALL_LIST_SIZE else "small"))


def _build_word_list(weights: dict[str, float]) -> WordList:
    return WordList(list(weights), list(itertools.accumulate(weights.values())))
