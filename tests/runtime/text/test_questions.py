import numpy as np
import pytest

from e2vts.runtime import E2vtsError, Word
from e2vts.runtime.text.questions import format_answers, read_questions


@pytest.mark.parametrize(
    "content", ["EXIT;10,000;", "\ufeffEXIT\r\n\r\n10,000\r\n", 'EXIT, "10,000"', "EXIT ; 10,000 ;;\n"]
)
def test_separators_do_not_change_the_questions(tmp_path, content):
    (tmp_path / "questions.txt").write_bytes(content.encode())
    assert read_questions(tmp_path / "questions.txt") == ["EXIT", "10,000"]


def test_ambiguous_comma_between_numbers_is_an_error(tmp_path):
    path = tmp_path / "questions.txt"
    path.write_text("EXIT,101,STAIR,102\n")
    assert read_questions(path) == ["EXIT", "101", "STAIR", "102"]
    path.write_text("EXIT,101,102\n")
    with pytest.raises(E2vtsError, match="'101,102' may be one number or two"):
        read_questions(path)


def test_answers_list_simultaneous_words_and_tolerate_misreads_except_in_numbers():
    tracks = [("LIBRARV", 0, 2), ("Hours:", 1, 3), ("30160", 5, 6)]
    words = [Word(text, 1, np.zeros((4, 2)), start=start, end=end) for text, start, end in tracks]
    assert format_answers(["library", "30161", "30160"], words) == "library: Hours;30161: -;30160:;"


def test_another_question_is_not_taken_for_a_misreading():
    words = [Word(text, 1, np.zeros((4, 2)), start=0, end=1) for text in ("GATE-A", "DOOR")]
    assert format_answers(["GATE-A", "GATE-B"], words) == "GATE-A: DOOR;GATE-B: -;"
