"""Scores on video that is labeled only with a list of its words."""

from collections.abc import Iterable, Sequence
from typing import TypedDict

from e2vts.runtime.results import Word
from e2vts.runtime.text.normalization import normalize_text

from ..data.examples import ClipWords
from .metrics import MatchCounts, split_scored_words, summarize_counts


class ClipWordScores(TypedDict):
    video: str
    words: int
    records: int
    precision: float
    recall: float | None
    """None if the list is empty."""
    f: float
    missed: list[str]
    unlisted: list[str]


def score_clip_words(records: Sequence[Word], clip: ClipWords) -> ClipWordScores:
    """Compare the distinct words in `records` with those listed for `clip`."""
    expected = _index_words(clip.words)
    predicted = _index_words(record.text for record in records)
    scores = summarize_counts(
        MatchCounts(len(expected.keys() & predicted.keys()), len(predicted), len(expected))
    )
    return {
        "video": clip.video.name,
        "words": len(expected),
        "records": len(records),
        "precision": scores["precision"],
        "recall": scores["recall"] if expected else None,
        "f": scores["f"],
        "missed": [word for key, word in expected.items() if key not in predicted],
        "unlisted": [word for key, word in predicted.items() if key not in expected],
    }


def _index_words(texts: Iterable[str]) -> dict[str, str]:
    """Return the scored words in `texts`, by their normalized form."""
    return {normalize_text(word): word for text in texts for word in split_scored_words(text)}
