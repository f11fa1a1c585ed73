import numpy as np
import pytest

from e2vts.runtime.recognition.recognizer import Recognizer
from e2vts.runtime.specs import RecognizerSpec


def read_text(text, zero_probability):
    """Read `text` with a stub model that takes each O for a 0 with `zero_probability`."""
    spec = RecognizerSpec(probabilities=True)
    probabilities = np.zeros((2 * len(text), len(spec.alphabet) + 1), np.float32)
    probabilities[1::2, 0] = 1
    for row, character in zip(probabilities[::2], text, strict=True):
        row[spec.alphabet.index("0") + 1] = zero_probability * (character == "O")
        row[spec.alphabet.index(character) + 1] = 1 - row.sum()
    recognizer = Recognizer(lambda _: {"logits": probabilities[None]}, spec)
    return recognizer.read_crop(np.zeros((32, 128, 3), np.uint8))


@pytest.mark.parametrize(("text", "expected"), [("A-69-O7", "A-69-07"), ("2O26", "2026"), ("1O.5", "10.5")])
def test_doubtful_o_among_digits_is_a_zero(text, expected):
    reading = read_text(text, zero_probability=0.2)
    assert reading.text == expected
    assert reading.confidence == pytest.approx(2 / 2.8)


@pytest.mark.parametrize(("text", "zero_probability"), [("H2O", 0.4), ("CO2", 0.4), ("O", 0.4), ("O2", 0.02)])
def test_o_beside_letters_or_with_high_probability_is_kept(text, zero_probability):
    assert read_text(text, zero_probability).text == text
