"""Which tracks become records, and when."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from rapidfuzz.distance import Indel

from ..geometry.lines import join_words
from ..options import Options
from ..results import Word
from ..specs import UNKNOWN_CHARACTER
from ..text.normalization import has_digit, is_fragment, strip_punctuation
from .track import Line, Track
from .tracker import Tracker

_MIN_PART_CONFIDENCE = 0.8  # For a word to count as a part of a longer box; empirical.
_MIN_DISTINCT_CONFIDENCE = 0.9  # For each of two dissimilar words in overlapping boxes; empirical.
_MAX_DISTINCT_SIMILARITY = 0.4  # Of their texts, from 0 to 1; empirical.
_MAX_LENGTH_RATIO = 2  # Of two texts that can be readings of the same word.
_MIN_LONGER_CONFIDENCE = 0.6  # For a word to outlast a much shorter one within its box; empirical.


@dataclass(frozen=True)
class EmitterConfig:
    """Settings of `TrackEmitter`."""

    early_seconds: float = 2.0
    """Time in view after which a stream reports a word that has not left; empirical."""
    max_line_wait_seconds: float = 30.0
    """How long an ended word waits for the rest of its line, which bounds memory."""
    max_fragment_lead_seconds: float = 1.0
    """A word starts with a fragment of it that was detected at most this much earlier; empirical."""
    confidence_exponent: float = 1.2
    """Applied to the fused confidence, which the choice of the best among many views inflates; empirical."""
    short_confidence_exponent: float = 3.0
    """The same for one or two characters, which is how most false detections are read; empirical."""


class TrackEmitter:
    """Reports each track when it ends. With `is_streaming`, a word that stays is also reported early.

    The later record then updates the earlier one, under the same track number.
    """

    def __init__(self, options: Options, is_streaming: bool, config: EmitterConfig | None = None) -> None:
        self._options = options
        self._is_streaming = is_streaming
        self._config = config or EmitterConfig()
        self._waiting: list[Track] = []
        self._check_times: WeakKeyDictionary[Track, float] = WeakKeyDictionary()

    def collect_records(self, tracker: Tracker, time: float) -> list[Word]:
        """Return the records that are due at `time` seconds. Infinity closes every track."""
        self._waiting += tracker.close_tracks(time)
        records = self._collect_final_records(tracker, time)
        if self._is_streaming:
            records += self._collect_early_records(tracker, time)
        return records

    def compute_confidence(self, track: Track) -> float:
        """Return the confidence with which `track` would be reported."""
        if not any(map(str.isalnum, track.text)) or UNKNOWN_CHARACTER in track.text:
            return 0.0
        config = self._config
        is_short = len(track.text) <= 2
        return float(
            track.confidence ** (config.short_confidence_exponent if is_short else config.confidence_exponent)
        )

    def _collect_final_records(self, tracker: Tracker, time: float) -> list[Word]:
        ready = [track for track in self._waiting if self._is_ready(track, time)]
        self._waiting = [track for track in self._waiting if track not in ready]
        reported = [t for t in ready if t.record_number is not None or self._is_reportable(t, tracker)]
        records = [record for record, _ in self._build_records(reported)]
        for track in ready:
            track.is_rejected = track not in reported
            track.unlink()
        return records

    def _collect_early_records(self, tracker: Tracker, time: float) -> list[Word]:
        due = [
            track
            for track in tracker.tracks
            if track.is_visible
            and track.record_number is None
            and time - self._check_times.get(track, track.start) >= self._config.early_seconds
        ]
        self._check_times.update(dict.fromkeys(due, time))
        tracker.reader.resolve_tracks(due)
        records = []
        for record, members in self._build_records([t for t in due if self._is_reportable(t, tracker)]):
            for member in members:
                member.record_number = record.track
            records.append(record)
        return records

    def _is_ready(self, track: Track, time: float) -> bool:
        """Return whether the rest of the line of `track` has ended too."""
        if time - track.end > self._config.max_line_wait_seconds:
            return True
        return track.line is None or not any(other.is_open for other in track.line.tracks)

    def _is_reportable(self, track: Track, tracker: Tracker) -> bool:
        confidence = self.compute_confidence(track)
        if not confidence or confidence < self._options.min_confidence:
            return False
        rivals, successors = (
            [other for other in others if self.compute_confidence(other) >= self._options.min_confidence]
            for others in (track.rivals, track.successors)
        )
        is_brief = track.end - track.start < tracker.config.fragment_seconds
        if is_brief and any(is_fragment(track.text, other.text) for other in successors):
            return False
        return not _is_merged(track) and not any(_dominates(rival, track) for rival in rivals)

    def _build_records(self, tracks: list[Track]) -> list[tuple[Word, list[Track]]]:
        """Return the records for `tracks`, joined into their lines, each with its tracks."""
        records = []
        remaining = set(tracks)
        for track in sorted(tracks, key=lambda track: -len(track.line.tracks) if track.line else 0):
            if track not in remaining:
                continue
            members = [other for other in track.line.tracks if other in remaining] if track.line else [track]
            remaining -= set(members)
            record = self._join_line(track.line, members) if track.line else self._build_word(track)
            numbers = [member.record_number for member in members if member.record_number is not None]
            record.track = min(numbers, default=members[0].number)
            records.append((record, members))
        return records

    def _build_word(self, track: Track) -> Word:
        quad, crop, time, utc, _ = track.best_snapshot
        confidence = self.compute_confidence(track)
        earliest_start = track.start - self._config.max_fragment_lead_seconds
        fragments = [rival for rival in track.rivals if rival.text and is_fragment(rival.text, track.text)]
        start = min(time, *(other.start for other in (track, *fragments) if other.start >= earliest_start))
        return Word(track.text, confidence, quad, track.number, start, track.end, time, utc, crop)

    def _join_line(self, line: Line, members: Sequence[Track]) -> Word:
        quads = line.quads[[line.tracks.index(member) for member in members]]
        return replace(
            join_words([self._build_word(member) for member in members], quads),
            start=min(line.time, *(member.start for member in members)),
            end=max(member.end for member in members),
            time=line.time,
            utc=line.utc,
        )


def _is_merged(track: Track) -> bool:
    """Return whether `track` joins several words that were detected apart more often."""
    parts = [rival for rival in track.rivals if is_fragment(rival.text, track.text)]
    if any(
        part.detection_count >= 2 * track.detection_count and part.confidence > track.confidence
        for part in parts
    ):
        return True
    # A code is seldom two words, and is useless in pieces.
    weight = 3 if has_digit(track.text) else 1
    return any(
        first.text != second.text
        and min(first.confidence, second.confidence) >= _MIN_PART_CONFIDENCE
        and _are_disjoint_parts(first.text, second.text, track.text)
        and first.detection_count + second.detection_count > weight * track.detection_count
        for first, second in itertools.combinations(parts, 2)
    )


def _are_disjoint_parts(first: str, second: str, whole: str) -> bool:
    """Return whether `whole` holds both texts side by side, sharing at most one character."""
    first, second, whole = map(strip_punctuation, (first, second, whole))
    return any(
        whole.find(left) + len(left) <= whole.rfind(right) + 1
        for left, right in ((first, second), (second, first))
    )


def _dominates(first: Track, second: Track) -> bool:
    """Return whether `first` is the better account of the pixels that it shares with `second`."""
    if first.is_rejected or _is_merged(first):
        return False
    if is_fragment(second.text, first.text):
        is_code = has_digit(first.text) and first.confidence >= _MIN_PART_CONFIDENCE
        return (
            is_code
            or first.confidence > second.confidence
            or 2 * first.detection_count > second.detection_count
        )
    if is_fragment(first.text, second.text) or _is_distinct_pair(first, second):
        return False
    if _MAX_LENGTH_RATIO * len(first.text) < len(second.text) and second.confidence >= _MIN_LONGER_CONFIDENCE:
        return False
    scores = [(track.confidence * track.detection_count**0.25, -track.number) for track in (first, second)]
    return scores[0] > scores[1]


def _is_distinct_pair(first: Track, second: Track) -> bool:
    """Return whether both are too confident to be misreadings of each other, as when a box is too large."""
    return (
        all(
            track.confidence >= _MIN_DISTINCT_CONFIDENCE and len(track.text) > 2 and track.text.isalpha()
            for track in (first, second)
        )
        and Indel.normalized_similarity(first.text.lower(), second.text.lower()) < _MAX_DISTINCT_SIMILARITY
    )
