import numpy as np
import pytest
from support.ctc import ALPHABET, make_probabilities

from e2vts.runtime.recognition.recognizer import Recognizer
from e2vts.runtime.specs import UNKNOWN_CHARACTER, RecognizerSpec


@pytest.mark.parametrize(
    ("first", "second", "retry", "expected"),
    [(0.5, 0.9, True, "b"), (0.5, 0.45, True, "a"), (0.8, 0.9, True, "a"), (0.5, 0.9, False, "a")],
)
def test_retry_of_a_low_confidence_crop_keeps_the_more_confident_reading(first, second, retry, expected):
    outputs = iter([make_probabilities({"a": first}), make_probabilities({"b": second})])
    spec = RecognizerSpec(ALPHABET.strip(), probabilities=True)
    recognizer = Recognizer(lambda _: {"logits": next(outputs)[None]}, spec)
    assert recognizer.read_crop(np.zeros((32, 32, 3), np.uint8), retry).text == expected


def test_doubtful_word_of_another_script_is_not_retried_as_latin():
    outputs = iter([[[0.3, 0.2, 0.5]], [[0.05, 0.9, 0.05]]])
    spec = RecognizerSpec("B" + UNKNOWN_CHARACTER, probabilities=True)
    recognizer = Recognizer(lambda _: {"logits": np.array([next(outputs)], np.float32)}, spec)
    assert recognizer.read_crop(np.zeros((32, 32, 3), np.uint8)).text == UNKNOWN_CHARACTER
