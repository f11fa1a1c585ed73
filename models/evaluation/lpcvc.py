"""The score of the LPCVC 2020 UAV video track."""

import re
from pathlib import Path
from typing import TypedDict

from rapidfuzz.distance import Levenshtein

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.files import read_text

from .metrics import compute_mean

Answers = dict[str, list[str]]
"""The lowercase words that answer each lowercase question."""


class AnswerScores(TypedDict):
    questions: int
    accuracy: float | None
    precision: float | None


def read_answers(path: Path) -> Answers:
    """Read `QUESTION: words` entries, separated by semicolons or newlines."""
    answers: Answers = {}
    for entry in filter(str.strip, re.split("[;\n]", read_text(path).lower())):
        question, colon, words = entry.partition(":")
        if not colon:
            raise E2vtsError(f"{path}: {entry.strip()[:40]!r} is not `QUESTION: words`")
        answers[question.strip()] = words.split()
    if not answers:
        raise E2vtsError(f"{path}: holds no answers")
    return answers


def score_answers(answers: Answers, key: Answers) -> AnswerScores:
    """Return the contest's accuracy, which is a recall that ignores extra words, and the precision."""
    if unanswered := key.keys() - answers.keys():
        raise E2vtsError(f"the question {min(unanswered)!r} has no answer, which the contest scores as zero")
    return {
        "questions": len(key),
        "accuracy": _compute_mean_similarity(key, answers, list(key)),
        "precision": _compute_mean_similarity(answers, key, list(key)),
    }


def _compute_mean_similarity(references: Answers, candidates: Answers, questions: list[str]) -> float | None:
    """Average 1 minus the relative edit distance from each reference word to its nearest candidate."""
    return compute_mean(
        1 - min([1, *(Levenshtein.distance(word, other) / len(word) for other in candidates[question])])
        for question in questions
        for word in references[question]
    )
