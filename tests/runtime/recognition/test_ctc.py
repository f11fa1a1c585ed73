import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.ctc import ALPHABET, make_probabilities

from e2vts.runtime.recognition.ctc import decode_greedy


def decode_steps(*steps):
    return decode_greedy(make_probabilities(*steps), ALPHABET)


@given(st.text("abc-", min_size=1, max_size=12), st.integers(1, 3))
def test_repeated_steps_collapse_to_the_word(word, repeat_count):
    assert decode_steps(*"".join(letter * repeat_count + "_" for letter in word)).text == word


def test_confidence_sums_over_alignments():
    assert decode_steps({"a": 0.6, "_": 0.4}, {"a": 0.6, "_": 0.4}).confidence == pytest.approx(0.84)
    assert decode_steps("_", "_").confidence == 0


def test_both_cases_of_one_letter_are_merged():
    reading = decode_steps({"o": 0.6, "O": 0.3, "0": 0.1}, "O", "_", "o")
    assert (reading.text, reading.confidence) == ("oo", pytest.approx(0.9))


def test_spaces_split_the_reading_into_spans():
    reading = decode_steps("a", "a", "_", " ", "_", {"b": 0.5})
    assert (reading.text, reading.confidence) == ("a b", pytest.approx(0.5))
    assert [(span.text, span.start, span.end) for span in reading.spans] == [("a", 0, 0.5), ("b", 0.5, 1)]


def test_two_confident_cases_of_one_letter_are_two_letters():
    assert decode_steps("b", "o", "O", "_", "a").text == "boOa"


def test_entry_of_several_code_points_is_one_class():
    probabilities = make_probabilities("a", "b", "b", " ", "b", alphabet="ab ")
    reading = decode_greedy(probabilities, ("a", "🇫🇷", " "))
    assert (reading.text, reading.confidence) == ("a🇫🇷 🇫🇷", 1)
    assert [span.text for span in reading.spans] == ["a🇫🇷", "🇫🇷"]


def test_right_to_left_text_is_in_logical_order_and_its_spans_run_left_to_right():
    alphabet = "بتث12 "
    reading = decode_greedy(
        make_probabilities(*map(alphabet.__getitem__, (3, 4, 5, 2, 1, 0)), alphabet=alphabet), alphabet
    )
    assert reading.text == f"{alphabet[:3]} 12"
    assert [span.text for span in reading.spans] == ["12", alphabet[:3]]
