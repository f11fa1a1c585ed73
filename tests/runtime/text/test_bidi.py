import numpy as np
import pytest
from support.ctc import make_probabilities

from e2vts.runtime.geometry.lines import sort_in_reading_order
from e2vts.runtime.geometry.quads import make_axis_aligned_quad
from e2vts.runtime.recognition.constrained_decoding import ConstrainedDecoder
from e2vts.runtime.recognition.ctc import decode_greedy
from e2vts.runtime.results import Word
from e2vts.runtime.text.bidi import join_in_logical_order
from e2vts.runtime.text.constraint import TextConstraint


def to_hebrew(text):
    """Replace A, B and C by the first Hebrew letters, which editors would display reordered."""
    return text.translate(str.maketrans("ABC", "\u05d0\u05d1\u05d2"))


@pytest.mark.parametrize(
    ("visual", "logical"),
    [
        ("café 12", "café 12"),
        ("CBA", "ABC"),
        ("!CB A", "A BC!"),
        ("12.5 BA", "AB 12.5"),
        ("C gate 7 BA", "AB gate 7 C"),
        ("", ""),
    ],
)
def test_reordering_keeps_digits_and_latin_runs_and_is_its_own_inverse(visual, logical):
    assert join_in_logical_order(to_hebrew(visual)) == to_hebrew(logical)
    assert join_in_logical_order(to_hebrew(logical)) == to_hebrew(visual)


def test_words_of_a_right_to_left_line_are_read_from_the_right():
    texts = [to_hebrew("AB"), to_hebrew("C")]
    quads = np.array([make_axis_aligned_quad(left, 0, left + 40, 20) for left in (50, 0)])
    words = [Word(text, 1, quad) for text, quad in zip(texts, quads, strict=True)]
    assert [word.text for word in sort_in_reading_order(words, join_lines=False)] == texts
    assert [word.text for word in sort_in_reading_order(words, join_lines=True)] == [" ".join(texts)]


def test_lexicon_corrects_a_right_to_left_word():
    alphabet = to_hebrew("ABC")
    a, b, c = alphabet
    probabilities = make_probabilities({a: 0.6, c: 0.4}, b, a, alphabet=alphabet)
    decoder = ConstrainedDecoder(alphabet, TextConstraint({}, [alphabet], alphabet, False))
    assert decoder.decode(probabilities, decode_greedy(probabilities, alphabet)).text == alphabet
