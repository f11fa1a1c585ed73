import numpy as np
import pytest

from e2vts.runtime.options import Options
from e2vts.runtime.pipeline import create_recognizer
from e2vts.runtime.recognition.ctc import decode_beam
from e2vts.runtime.specs import PRINTABLE_ASCII, UNKNOWN_CHARACTER, RecognizerSpec
from e2vts.runtime.text.vocabulary import HashedVocabulary, encode_vocabulary

SPEC = RecognizerSpec(PRINTABLE_ASCII + " Ö" + UNKNOWN_CHARACTER, probabilities=True, is_word_model=True)
VOCABULARY = HashedVocabulary(
    encode_vocabulary(["exit", "fire", "ask", "firefly", "fly", "strasse", "izmir", "öl", "метро", "мост"])
)


def build_probabilities(slots):
    """Each slot is a character, or a mapping of alternatives to their probabilities; "" is the blank."""
    probabilities = np.zeros((2 * len(slots), len(SPEC.alphabet) + 1), np.float32)
    probabilities[1::2, 0] = 1
    for row, slot in zip(probabilities[::2], slots, strict=True):
        for character, probability in ({slot: 1} if isinstance(slot, str) else slot).items():
            row[SPEC.alphabet.index(character) + 1 if character else 0] = probability
    return probabilities


def read_slots(slots, **options):
    crop = np.zeros((32, 16 * len(slots), 3), np.uint8)
    outputs = {"logits": build_probabilities(slots)[None]}
    return create_recognizer(lambda _: outputs, SPEC, Options(**options), VOCABULARY).read_crop(crop)


def test_vocabulary_ignores_case_and_outer_punctuation():
    assert all(word in VOCABULARY for word in ("EXIT", "(Fire)", "Straße,", "İzmir"))
    assert not any(word in VOCABULARY for word in ("", "exi", "ex.it", "exits"))


def test_beam_search_sums_the_alignments_of_a_text():
    probabilities = np.array([[0.6, 0.4], [0.6, 0.4]], np.float32)
    assert decode_beam(probabilities, "a") == [("a", pytest.approx(0.64)), ("", pytest.approx(0.36))]


@pytest.mark.parametrize("slots", [[{"F": 0.8, "E": 0.2}, *"XIT"], [*"EXIT", {"l": 0.8, "": 0.2}]])
def test_doubtful_letter_gives_the_common_word_with_its_posterior_probability(slots):
    reading = read_slots(slots)
    assert (reading.text, reading.confidence) == ("EXIT", pytest.approx(2 / 2.8))


@pytest.mark.parametrize(
    ("slots", "expected"),
    [
        ([{"F": 0.95, "E": 0.05}, *"XIT"], "FXIT"),
        (["A", {"5": 0.6, "S": 0.4}, "K"], "A5K"),
        (["A", "S", {"": 0.6, "K": 0.4}], "AS"),
        ([{UNKNOWN_CHARACTER: 0.6, "E": 0.4}, *"XIT"], f"{UNKNOWN_CHARACTER}XIT"),
    ],
    ids=["confident", "code", "short", "other script"],
)
def test_other_readings_are_kept(slots, expected):
    assert read_slots(slots).text == expected


@pytest.mark.parametrize(
    ("text", "expected"), [("METPO", 5 * UNKNOWN_CHARACTER), ("MOCT", "MOCT"), ("METRO", "METRO")]
)
def test_long_cyrillic_word_of_latin_shapes_is_outside_the_alphabet(text, expected):
    assert read_slots(text).text == expected


@pytest.mark.parametrize("options", [{"word_prior": False}, {"pattern": "[A-Z]+"}])
def test_option_or_pattern_disables_the_prior(options):
    assert read_slots([{"F": 0.8, "E": 0.2}, *"XIT"], **options).text == "FXIT"


def test_digit_that_is_spread_over_two_time_steps_is_kept():
    probabilities = build_probabilities([*"635", {"3": 0.4, "": 0.6}])
    probabilities[-1] = probabilities[-2]
    recognizer = create_recognizer(lambda _: {"logits": probabilities[None]}, SPEC, Options())
    reading = recognizer.read_crop(np.zeros((32, 64, 3), np.uint8))
    assert (reading.text, reading.confidence) == ("6353", pytest.approx(0.64))


def test_short_word_with_an_accent_is_favored():
    assert read_slots(["Ö", {"t": 0.7, "l": 0.3}]).text == "Öl"


@pytest.mark.parametrize(
    ("text", "expected"), [("ÖI", "Öl"), ("FirefIy", "Firefly"), ("FIY", "FIY"), ("RIver", "RIver")]
)
def test_capital_i_within_a_common_lower_case_word_is_an_l(text, expected):
    assert read_slots(text).text == expected


@pytest.mark.parametrize("text", ["FIRE EXIT", "to EXIT", "FIRE FLY", "FIRE 123", "a b FIRE"])
def test_box_of_several_words_is_split_at_its_spaces(text):
    reading = read_slots(text)
    assert reading.text == text and [span.text for span in reading.spans] == text.split()


def test_each_word_of_a_box_gets_the_prior():
    reading = read_slots([*"FIRE ", {"F": 0.8, "E": 0.2}, *"XIT"])
    assert (reading.text, reading.confidence) == ("FIRE EXIT", pytest.approx(2 / 2.8))


@pytest.mark.parametrize("text", ["E X I T", "FIREF LY"])
def test_widely_spaced_common_word_is_one_word(text):
    reading = read_slots(text)
    assert (reading.text, reading.spans) == (text.replace(" ", ""), ())
