"""Strings for synthetic text: words by frequency, codes, numbers and names."""

import string

from e2vts.runtime.recognition.word_prior import CYRILLIC_HOMOGLYPHS
from e2vts.runtime.specs import PRINTABLE_ASCII, UNKNOWN_CHARACTER
from e2vts.runtime.text.normalization import strip_accents

from ..data.alphabets import LATIN_ALPHABET, convert_to_alphabet
from .rng import RandomGenerator
from .vocabulary import load_vocabulary

# A is a capital and 9 a digit; everything else stands for itself.
_CODE_PATTERNS = [
    "A-999", "9999A", "A999", "999A", "A9", "A99", "9A", "AA-99", "AA999", "A9-99", "99-99", "A-99A",
    "AAA-9999", "AA99AAA", "9AAA999", "A.999", "A9.99", "99/A", "AA9999", "A9999", "9-999", "#99-99", "A_99",
    "AA/999", "99A9", "A9A9", "999a", "AAA999", "A99-A9", "AAAA9999999", "9.999", "AA-9999-A", "A-9", "A:99",
    "999-A",
]  # fmt: skip
_NUMBER_PATTERNS = [
    "9", "99", "99", "999", "999", "9999", "9999", "99999", "999999", "9999999999", "$9.99", "$99", "$99.99",
    "99%", "9.99", "99.9", "9,999", "99:99", "9:99", "999-9999", "999-999-9999", "(999)", "99/99/99",
    "9999-99-99", "+99", "1999", "2099", "99th", "99kg", "999ml", "9am", "9pm", "99m", "#9", "9x9", "9/9",
    "1-800-999-9999",
]  # fmt: skip
_PLACEHOLDERS = {"A": string.ascii_uppercase, "9": string.digits}
_SHORT_WORDS = (
    *"aaaii&", "of", "to", "in", "is", "it", "at", "on", "or", "by", "no", "up", "we", "my", "de", "la", "el",
    "le", "di", "the", "and", "for", "all",
)  # fmt: skip
_SUFFIXES = (*".....,,,,!!!::?;)*-\"'", "'s", "'s", "'s", "...")
_BRACKETS = ("()", "()", '""', "''", "[]", "<>", "{}", "«»", "«»", "«»", "¿?", "¡!")
_CASES = (str.upper, str.capitalize, str.lower)


# Prices, measurements and dates. A pattern is used only if the alphabet can write it.
_QUANTITIES = [
    "£9.99", "£99", "£99.99", "€9.99", "€99", "€99.99", "€9,99", "9,99€", "99€", "99,99€", "¥999", "¥9,999",
    "9,99", "99,99", "0,99", "99°C", "-99°C", "9°", "99.9°F", "999°", "9µm", "99µg", "999µF", "9×9", "99×99",
    "999×999", "±9", "±0.9", "±99%", "½", "9½", "½kg", "½l", "m²", "99m²", "9cm²", "N°9", "-9.9", "-99.9",
    "-99", "+9.9", "9,9g", "99.99.9999", "A99.99.A", "A-99-99", "99-99", "€", "£", "9×9", "9×99", "99×9",
]  # fmt: skip
_AMOUNTS = ["9,99", "99,99", "9.99", "99.99", "9", "99", "999"]
_UNITS = ["€", "€", "€", "£", "$", "%", "kg", "g", "ml", "m", "km", "°C"]
_UNKNOWN_SYMBOLS = ["₹999", "₹99", "№9", "№99", "§99", "99¢", "999₽", "₺99", "9¼", "9¾", "9m³"]
_DISPLAY_READINGS = [
    "9.9", "99.9", "999.9", "9.99", "99.99", "999.99", "9.999", "9999.9", "0.99", "-9.9", "-99.9", "-9.99",
    "-99", "99:99", "9:99", "99:99:99", "9", "99", "999", "9999", "99999", "009999", "99.9C", "99-99",
]  # fmt: skip
_DATES = ["99/99/99", "99.99.99", "99.99.2099", "2099-99-99", "99/2099", "A9999", "AA9999A"]
# Cyrillic and Greek letters that have the shape of Latin ones.
_LATIN_HOMOGLYPHS = set(CYRILLIC_HOMOGLYPHS + "ЗΑΒΕΖΗΙΚΜΝΟΡΤΥΧοόινκυ")
_MAX_CODE_LENGTH = 40
"""In characters: the longest tracking numbers."""


class TextSampler:
    """Samples text for a recognizer with `alphabet`; with `held_out`, from words that training omits."""

    def __init__(self, *, held_out: bool = False, alphabet: str = PRINTABLE_ASCII) -> None:
        self.alphabet = alphabet.replace(" ", "").replace(UNKNOWN_CHARACTER, "")
        self._model_alphabet = alphabet
        self.is_held_out = held_out
        self._vocabulary = load_vocabulary(self.alphabet, held_out)
        self.has_space_class = " " in alphabet
        self._has_unknown_class = UNKNOWN_CHARACTER in alphabet
        self._is_latin = set(self.alphabet) <= set(LATIN_ALPHABET)
        supported = set(self.alphabet + PRINTABLE_ASCII)
        self._quantities = [pattern for pattern in _QUANTITIES if supported.issuperset(pattern)]
        self._brackets = [pair for pair in _BRACKETS if supported.issuperset(pair)]
        self._accented_letters = [
            letter
            for letter in self.alphabet
            if letter.isalpha() and letter.islower() and not letter.isascii()
        ]

    def convert_to_alphabet(self, text: str) -> str | None:
        """Return the label of `text` in the alphabet, or None if it has none."""
        return convert_to_alphabet(text, self._model_alphabet)

    def sample_word(self, rng: RandomGenerator) -> str:
        """Sample a lowercase ASCII dictionary word, weighted by frequency."""
        return self._vocabulary.ascii.sample_word(rng)

    def sample_long_code(self, rng: RandomGenerator) -> str:
        """Sample a serial or tracking number of 11 to 40 characters."""
        characters = rng.choice((string.digits, string.digits, 2 * string.digits + string.ascii_uppercase))
        code = rng.choices(characters, k=round(rng.log_uniform(11, _MAX_CODE_LENGTH)))
        for index in range(1, len(code)):
            if rng.bernoulli(0.1):  # Runs of one character are what CTC miscounts.
                code[index] = code[index - 1]
        if rng.bernoulli(0.15):
            code[4:-1:5] = "-" * len(code[4:-1:5])
        return "".join(code)

    def sample_display_reading(self, rng: RandomGenerator) -> str:
        """Sample a number. The digit 1 is oversampled, since on a display it leaves a gap like a space."""
        reading = _fill_pattern(rng.choice(_DISPLAY_READINGS), rng)
        return reading.replace(rng.choice(string.digits), "1") if rng.bernoulli(0.5) else reading

    def sample_date(self, rng: RandomGenerator) -> str:
        return _fill_pattern(rng.choice(_DATES), rng)

    def sample_amount_and_unit(self, rng: RandomGenerator) -> list[str]:
        """Sample a number and the unit that follows it after a space."""
        return [_fill_pattern(rng.choice(_AMOUNTS), rng), rng.choice(_UNITS)]

    def _sample_extended_word(self, rng: RandomGenerator, case: int) -> str:
        """Sample a word with letters beyond ASCII. Some are invented, so that every such letter occurs."""
        if self._vocabulary.extended.words and rng.bernoulli(0.85):
            word = self._vocabulary.extended.sample_word(rng)
        else:
            word = self.sample_word(rng)
            letter = rng.choice(self._accented_letters)
            index = word.find(strip_accents(letter))
            index = rng.randrange(len(word)) if index < 0 else index
            word = word[:index] + letter + word[index + 1 :]
        # Turkish keeps the dot on a capital i.
        if "İ" in self.alphabet and (not set(word).isdisjoint("ğış") or rng.bernoulli(0.02)):
            word = word.replace("i", "İ") if case == 0 else word
        elif "İ" in self.alphabet and case == 1 and word[0] == "i" and rng.bernoulli(0.5):
            return "İ" + strip_accents(word[1:])
        cased_word = _CASES[case](word)
        return cased_word if set(cased_word) <= set(self.alphabet + PRINTABLE_ASCII) else word

    def _sample_unknown_text(self, rng: RandomGenerator, case: int) -> str:
        """Sample text with characters outside the alphabet, other than short words that look Latin."""
        if not self._vocabulary.foreign.words or rng.bernoulli(0.12):
            return _fill_pattern(rng.choice(_UNKNOWN_SYMBOLS), rng)
        while True:
            word = _CASES[case](self._vocabulary.foreign.sample_word(rng))
            if len(word) > 5 or (len(word) > 2 and not _LATIN_HOMOGLYPHS.issuperset(word)):
                return word

    def _sample_rare_text(self, rng: RandomGenerator, case: int) -> str | None:
        """Sample one of the kinds of text that training oversamples, or usually return None."""
        choice = rng.random()
        if choice < 0.06:  # A language prior does not help with codes.
            return self.sample_code(rng)
        if choice < 0.072:
            return self.sample_long_code(rng)
        if choice < 0.09:
            return rng.choice(string.digits)
        if choice < 0.135:
            return _fill_pattern(rng.choice(self._quantities), rng)
        if choice < 0.14:
            return _CASES[case](self.sample_word(rng)) + rng.choice("®®™")
        if choice < 0.144 and "İ" in self.alphabet:  # Only its height tells an initial İ from an i.
            word = self.sample_word(rng)
            return rng.choice("İİIi") + word[word[0] in "aeiou" and len(word) > 3 :]
        if choice < 0.2 and self._has_unknown_class:
            return self._sample_unknown_text(rng, case)
        return None

    def sample_short_word(self, rng: RandomGenerator, case: int) -> str:
        """Sample one to three characters: a frequent word, a number, or the start of any word."""
        choice = rng.random()
        if choice < 0.2:
            return _fill_pattern(rng.choice(("9", "9", "99")), rng)
        word = (
            rng.choice(_SHORT_WORDS) if choice < 0.65 else self.sample_word(rng)[: rng.choice((1, 1, 2, 3))]
        )
        return _CASES[case](word)

    def sample_code(self, rng: RandomGenerator) -> str:
        """Sample an alphanumeric code, such as a room number."""
        code = _fill_pattern(rng.choice(_CODE_PATTERNS), rng)
        return code.replace(rng.choice(string.digits), "0") if rng.bernoulli(0.4) else code

    def sample_text(self, rng: RandomGenerator, case: int | None = None) -> str:
        """Sample a word, code, number, name or URL without spaces.

        `case` is 0 for upper, 1 for title and 2 for lower case, or None for a random one.
        """
        case = rng.choice((0, 0, 0, 0, 1, 1, 1, 2, 2)) if case is None else case
        if not self.is_held_out and (rare_text := self._sample_rare_text(rng, case)):
            return rare_text
        if self._accented_letters and rng.bernoulli(0.18):
            word = self._sample_extended_word(rng, case)
            return word + rng.choice(_SUFFIXES) if rng.bernoulli(0.06) else word
        apply_case = _CASES[case]
        choice = rng.random()
        if choice < (0.03 if self._is_latin else 0.2):
            characters = self.alphabet
            if self._is_latin and rng.bernoulli(0.7):
                characters = "".join(filter(str.isascii, characters)) or characters
            return "".join(rng.choices(characters, k=rng.randint(1, 9)))
        if choice < 0.145:
            return self.sample_code(rng)
        if choice < 0.205:
            return _fill_pattern(rng.choice(_NUMBER_PATTERNS), rng)
        if choice < 0.23:
            return apply_case("".join(rng.choices(string.ascii_lowercase, k=rng.randint(1, 6))))
        word = self.sample_word(rng)
        if choice < 0.31:  # Names and brands look like words but are in no list.
            other = self.sample_word(rng)
            word = word[: rng.randint(1, 5)] + other[-rng.randint(2, 5) :]
        elif choice < 0.34:
            separator = rng.choice(("", "", "-", "-", "-", "/", "&", ".", "_", "+"))
            return apply_case(word) + separator + apply_case(self.sample_word(rng))
        elif choice < 0.352:
            start = rng.choice(("", "www.", "www.", "http://", self.sample_word(rng) + "@"))
            word = start + word + rng.choice((".com", ".com", ".org", ".net", ".co.uk", ".edu"))
        word = "".join(rng.choice((c, c.upper())) for c in word) if rng.bernoulli(0.025) else apply_case(word)
        if rng.bernoulli(0.07):
            return word + rng.choice(_SUFFIXES)
        return word.join(rng.choice(self._brackets)) if rng.bernoulli(0.018) else word


def _fill_pattern(pattern: str, rng: RandomGenerator) -> str:
    return "".join(rng.choice(_PLACEHOLDERS.get(symbol, symbol)) for symbol in pattern)
