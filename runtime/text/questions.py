"""The LPCVC 2020 task: for each question word, list the other words that are visible with it."""

import re
from collections.abc import Sequence
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from ..errors import E2vtsError
from ..io.word_lists import read_word_list
from ..results import Word
from .normalization import fold_letters, normalize_text

NOT_FOUND = "-"
"""The answer for a question word that was not read."""
# A word matches a question within one edit per 5 characters, up to 2 edits; empirical.
_CHARACTERS_PER_EDIT = 5
_MAX_EDIT_DISTANCE = 2


def read_questions(path: Path) -> list[str]:
    """Read a list of question words. Raises `E2vtsError` if it is empty or an entry is not one word."""
    questions = list(filter(normalize_text, read_word_list(path)))
    for question in questions:
        if re.search(r"[ :]", question):
            raise E2vtsError(f"{path}: {question[:40]!r} is not one word; separate questions with semicolons")
    if not questions:
        raise E2vtsError(f"{path}: holds no questions")
    return questions


def answer_question(question: str, words: Sequence[Word], questions: Sequence[str] = ()) -> list[str]:
    """Return the distinct `words` that overlap in time with the best matches of `question`.

    Answers have only letters and digits. Returns `[NOT_FOUND]` if no word matches. A word that
    equals another of `questions` is not taken for a misreading of `question`.
    """
    key = normalize_text(question)
    other_keys = set(map(normalize_text, questions)) - {key}
    word_keys = [normalize_text(word.text) for word in words]
    distances = [
        _MAX_EDIT_DISTANCE + 1 if word_key in other_keys else _compute_distance(key, word_key)
        for word_key in word_keys
    ]
    min_distance = min(distances, default=_MAX_EDIT_DISTANCE + 1)
    if min_distance > min(_MAX_EDIT_DISTANCE, len(key) // _CHARACTERS_PER_EDIT):
        return [NOT_FOUND]
    matches = [word for word, distance in zip(words, distances, strict=True) if distance == min_distance]
    spellings = {
        normalize_text(word.text): "".join(filter(str.isalnum, fold_letters(word.text)))
        for match in matches
        for word, distance in zip(words, distances, strict=True)
        if distance != min_distance and _is_simultaneous(word, match)
    }
    return [spelling for spelling in spellings.values() if spelling]


def format_answers(questions: Sequence[str], words: Sequence[Word]) -> str:
    """Return the answers in the task's format: `QUESTION: WORD WORD;QUESTION: WORD;`."""
    answers = (
        f"{question}: {' '.join(answer_question(question, words, questions))}".rstrip()
        for question in questions
    )
    return ";".join(answers) + ";"


def _compute_distance(expected: str, actual: str) -> int:
    """Return the edit distance, or more than `_MAX_EDIT_DISTANCE` if the texts hold different numbers."""
    digits = [re.sub(r"\D", "", text) for text in (expected, actual)]
    if all(digits) and digits[0] != digits[1]:
        return _MAX_EDIT_DISTANCE + 1
    return Levenshtein.distance(expected, actual)


def _is_simultaneous(first: Word, second: Word) -> bool:
    return (first.start or 0) <= (second.end or 0) and (second.start or 0) <= (first.end or 0)
