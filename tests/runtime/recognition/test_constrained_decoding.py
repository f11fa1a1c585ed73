import numpy as np
import pytest
from support.ctc import make_probabilities

from e2vts.runtime import Options, Word
from e2vts.runtime.geometry.lines import join_words
from e2vts.runtime.geometry.quads import make_axis_aligned_quad
from e2vts.runtime.recognition.constrained_decoding import ConstrainedDecoder
from e2vts.runtime.recognition.ctc import decode_greedy
from e2vts.runtime.text.constraint import TextConstraint

ALPHABET = "abcABeéoO0127-.\ufffd"


def create_decoder(pattern, lexicon=(), lines=False):
    return ConstrainedDecoder(
        ALPHABET, TextConstraint(Options(pattern=pattern).patterns, lexicon, ALPHABET, lines)
    )


def decode_steps(steps, pattern, lexicon=()):
    probabilities = make_probabilities(*steps, alphabet=ALPHABET)
    return create_decoder(pattern, lexicon).decode(probabilities, decode_greedy(probabilities, ALPHABET)).text


def make_line(text):
    quads = np.array(
        [make_axis_aligned_quad(100 * index, 0, 100 * index + 90, 20) for index in range(text.count(" ") + 1)]
    )
    return join_words([Word(part, 1.0, quad) for part, quad in zip(text.split(), quads, strict=True)], quads)


@pytest.mark.parametrize(
    ("pattern", "lexicon", "expected"),
    [("a-0+", [], "a-0"), (None, ["B-O", "c-c"], "B-O"), ("ccc", [], ""), ("ccc", ["a-O"], "a-O")],
)
def test_highest_probability_accepted_text_is_returned(pattern, lexicon, expected):
    assert decode_steps([{"a": 0.7, "b": 0.3}, "-", "O", "_"], pattern, lexicon) == expected


@pytest.mark.parametrize(
    ("steps", "pattern", "expected"),
    [
        (["1", "7", {"_": 0.59, ".": 0.41}, "7", "_", "7"], r"-?\d+\.\d+", ""),
        (["1", "7", {"7": 0.9, ".": 0.1}, "_", "7"], r"\d+\.\d+", ""),
        (["1", "_", {"_": 0.9, "2": 0.1}, "_", "7"], r"\d{3}", ""),
        (["1", "_", {"_": 0.6, "2": 0.4}, "_", "7"], r"\d{3}", "127"),
        (["1", {"_": 0.6, "1": 0.4}, "_", "7"], r"\d{3}", ""),
        (["1", {"a": 0.99, "2": 0.01}, "7"], r"\d{3}", ""),
        (["1", {"2": 0.99, "_": 0.01}, "7"], r"\d{2}", ""),
        (["1", {"2": 0.6, "_": 0.4}, "7"], r"\d{2}", "17"),
        ([".", "7"], r"\d+", ""),
    ],
)
def test_characters_are_edited_only_with_evidence(steps, pattern, expected):
    assert decode_steps(steps, pattern) == expected


def test_accent_can_be_dropped_and_the_unknown_class_is_never_reported():
    assert decode_steps("abé", "[a-e]+") == "abe"
    assert decode_steps(["a", "\ufffd"], ".+") == ""
    assert decode_steps(["a", {"\ufffd": 0.6, "b": 0.4}], ".+") == "ab"


def test_pattern_spans_the_words_of_a_line():
    decoder = create_decoder([r"code=[AB]{2} \d{3}", r"price=\d\.\d"], lines=True)
    code, price = decoder.select_words(make_line("abc AB 1O2. c 1.7"))
    assert [(word.text, word.pattern) for word in (code, price)] == [("AB 102", "code"), ("1.7", "price")]
    assert code.quad == pytest.approx(make_axis_aligned_quad(100, 0, 290, 20))
    assert code.confidence < price.confidence == 1


def test_line_of_single_word_matches_is_split_where_the_pattern_changes():
    words = create_decoder([r"rack=A\d", r"bin=\d+"], lines=True).select_words(make_line("A1 A2 10"))
    assert [(word.text, word.pattern) for word in words] == [("A1 A2", "rack"), ("10", "bin")]


def test_matches_in_one_line_of_a_video_keep_their_own_tracks_and_times():
    line = make_line("A1 10")
    for index, word in enumerate((line, *line.parts)):
        word.track, word.start, word.end, word.time = max(1, index), index, 5 + index, 3
    words = create_decoder([r"rack=A\d", r"bin=\d+"], lines=True).select_words(line)
    assert [(word.track, word.start, word.end, word.time) for word in words] == [(1, 1, 6, 3), (2, 2, 7, 3)]
