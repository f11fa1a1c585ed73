"""Scores on labeled video, by track."""

import functools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from rapidfuzz.distance import Levenshtein

from e2vts.runtime.geometry.overlap import compute_intersection_areas
from e2vts.runtime.geometry.quads import compute_areas
from e2vts.runtime.results import Word
from e2vts.runtime.text.normalization import normalize_text
from e2vts.runtime.video.sources.file import read_all_frames

from ..data.examples import Clip
from .failures import Failure, FailureCallback
from .metrics import MatchCounts, MatchScores, compute_mean, split_scored_words, summarize_counts


class TrackScores(TypedDict):
    track: str
    text: str
    read: list[str]
    edits: int


class ClipScores(MatchScores):
    video: str
    tracks: int
    records: int
    right_records: float | None
    records_per_word: float | None
    edit_distance: float | None
    by_track: list[TrackScores]


def read_frame_times(clip: Clip) -> np.ndarray:
    """Decode the video of `clip`, and return each frame's time in seconds."""
    return np.array([frame.time for frame in read_all_frames(clip.video)])


def score_clip(
    words: Sequence[Word], clip: Clip, frame_times: np.ndarray, on_failure: FailureCallback | None = None
) -> ClipScores:
    """Score the records `words` against the tracks of `clip`.

    A record is assigned to the track that it overlaps most in its own frame. A track is a true positive
    if any of its records has its text; further records of it lower the precision.
    """
    labels = _select_track_labels(clip)
    predictions: dict[str, list[str]] = {track: [] for track in labels}
    record_count = correct_count = 0
    for word in words:
        track = _find_overlapping_track(word, clip, frame_times)
        if not split_scored_words(word.text) or (track is not None and track not in labels):
            continue
        label = labels[track] if track else ""
        is_correct = normalize_text(word.text) == normalize_text(label)
        record_count += 1
        correct_count += is_correct
        if track:
            predictions[track].append(word.text)
        if on_failure and not is_correct and word.crop is not None:
            source = f"{clip.video.name} at {word.time:.1f} s"
            render_image = functools.partial(np.copy, word.crop)
            on_failure(Failure(word.confidence, source, label, word.text, render_image))
    distances = {
        track: min(
            Levenshtein.distance(normalize_text(label), normalize_text(text))
            for text in ("", *predictions[track])
        )
        for track, label in labels.items()
    }
    true_positives = sum(not distance for distance in distances.values())
    return {
        "video": clip.video.name,
        "tracks": len(labels),
        "records": record_count,
        "right_records": round(correct_count / record_count, 3) if record_count else None,
        **summarize_counts(MatchCounts(true_positives, record_count, len(labels))),
        "records_per_word": compute_mean(len(texts) for texts in predictions.values() if texts),
        "edit_distance": compute_mean(distances.values()),
        "by_track": [
            {"track": track, "text": label, "read": predictions[track], "edits": distances[track]}
            for track, label in labels.items()
        ],
    }


def _select_track_labels(clip: Clip) -> dict[str, str]:
    """Return the most frequent text of each track that has a scored word."""
    text_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for annotations in clip.frames.values():
        for track, _, text in annotations:
            if split_scored_words(text):
                text_counts[track][text] += 1
    return {track: counts.most_common(1)[0][0] for track, counts in text_counts.items()}


def _find_overlapping_track(word: Word, clip: Clip, frame_times: np.ndarray) -> str | None:
    """Return the track with the largest intersection, if that exceeds half of the smaller quad."""
    annotations = clip.frames.get(int(np.abs(frame_times - (word.time or 0)).argmin()), [])
    quads = np.array([annotation.quad for annotation in annotations], np.float32).reshape(-1, 4, 2)
    (intersections,) = compute_intersection_areas(word.quad[None], quads)
    overlaps = intersections > 0.5 * np.minimum(compute_areas(word.quad), compute_areas(quads))
    return annotations[int(np.argmax(intersections * overlaps))].track if overlaps.any() else None
