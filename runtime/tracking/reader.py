"""Reading a video's boxes, and deciding which views of a track are worth reading."""

import functools
import math

import numpy as np

from ..pipeline import ImagePipeline
from ..recognition.fusion import Posterior, fuse_readings
from ..recognition.orientation import BoxReading, OrientationResolver
from ..recognition.preprocessing import trim_and_invert_crop
from ..recognition.recognizer import split_into_words
from ..recognition.word_prior import is_common_word
from ..video.scheduler import SelectedFrame
from .config import TrackerConfig
from .template import measure_quad, measure_quality
from .track import Observation, Snapshot, Track

_MIN_WORD_LENGTH = 3  # Characters; a shorter doubtful reading is seldom of text.
_CERTAIN_CONFIDENCE = 0.995  # No better view changes such a reading.


class TrackReader:
    """Reads new boxes at once. Later views are kept unread, so that only the best ones cost a reading."""

    def __init__(self, pipeline: ImagePipeline, config: TrackerConfig) -> None:
        self._pipeline = pipeline
        self._config = config
        self._alphabet = pipeline.recognizer.spec.alphabet
        # Another view settles a doubt better than an augmented copy of this one.
        self._resolver = OrientationResolver(lambda crops: pipeline.read_crops(crops, retry=False))
        self._fuse_readings = functools.partial(
            fuse_readings,
            allow_new_text=pipeline.recognizer.constrained_decoder is None,
            vocabulary=pipeline.recognizer.vocabulary,
        )
        self.reads_lines = pipeline.recognizer.spec.reads_lines

    def read_boxes(self, frame: SelectedFrame, quads: np.ndarray) -> list[Observation]:
        """Return an observation for each word in `quads` (N, 4, 2); its text can be empty."""
        max_search_count = self._config.max_rotation_search_count
        return [
            self._create_observation(word, Snapshot(word.quad, word.crop, frame.time, frame.utc))
            for word in self._pipeline.read_boxes(frame.view, quads, self._resolver, max_search_count)
        ]

    def add_observation(self, track: Track, observation: Observation) -> None:
        """Fuse `observation` into `track`."""
        track.add_observation(observation, self._config.max_observation_count, self._fuse_readings)

    def offer_view(self, track: Track, frame: SelectedFrame, patch: np.ndarray, weight: float = 1.0) -> None:
        """Keep the view of `track` in `frame` if it may be read later. `patch` is its template's match."""
        if track.confidence >= _CERTAIN_CONFIDENCE:
            return
        quality = weight * measure_quality(patch, measure_quad(track.quad)[1])
        max_count = self._config.max_snapshot_count
        is_best = len(track.snapshots) < max_count or quality > track.snapshots[-1].quality
        if is_best and self._is_worth_reading(track, quality):
            (crop,) = self._pipeline.extract_crops(frame.view, track.quad[None])
            snapshots = [*track.snapshots, Snapshot(track.quad, crop, frame.time, frame.utc, quality)]
            track.snapshots = sorted(snapshots, key=lambda snapshot: -snapshot.quality)[:max_count]

    def resolve_tracks(self, tracks: list[Track]) -> None:
        """Read the kept views of `tracks`, best first, until each is settled or has none left.

        A closed track that is still doubtful is also read from an augmented copy of its best view.
        """
        while pending := [
            track
            for track in tracks
            if track.snapshots and self._is_worth_reading(track, track.snapshots[0].quality)
        ]:
            snapshots = [track.snapshots.pop(0) for track in pending]
            self._read_snapshots(pending, snapshots, [snapshot.crop for snapshot in snapshots])
        doubtful = [
            track
            for track in tracks
            if not track.is_open
            and not self.reads_lines
            and len(track.text) >= _MIN_WORD_LENGTH
            and self._config.retry_confidences[0] <= track.confidence < self._config.retry_confidences[1]
        ]
        snapshots = [track.best_snapshot for track in doubtful]
        self._read_snapshots(doubtful, snapshots, [trim_and_invert_crop(item.crop) for item in snapshots])

    def _read_snapshots(
        self, tracks: list[Track], snapshots: list[Snapshot], crops: list[np.ndarray]
    ) -> None:
        results = self._pipeline.read_crops(crops, retry=False)
        for track, snapshot, result in zip(tracks, snapshots, results, strict=True):
            words = split_into_words(BoxReading(snapshot.quad, snapshot.crop, *result))
            longest = max(words, key=lambda word: len(word.reading.text))
            self.add_observation(track, self._create_observation(longest, snapshot))

    def _is_worth_reading(self, track: Track, quality: float) -> bool:
        """Return whether a view of `quality` is likely to change the record of `track`."""
        config = self._config
        if track.confidence >= _CERTAIN_CONFIDENCE:
            return False
        if self._needs_confirmation(track):
            return quality > config.similar_view_ratio * track.read_quality
        if not config.legible_confidence <= track.confidence < config.settled_confidence:
            return quality > config.better_view_ratio * track.read_quality
        if len(track.text) < _MIN_WORD_LENGTH or track.confidence >= config.likely_confidence:
            return quality > math.sqrt(config.better_view_ratio) * track.read_quality
        return quality > config.similar_view_ratio * track.read_quality

    def _needs_confirmation(self, track: Track) -> bool:
        """Return whether a lasting word rests on one confident reading, whose box may have cut it short."""
        config = self._config
        posteriors = (observation.posterior for observation in track.observations)
        return (
            track.detection_count >= config.confirmation_detection_count
            and track.confidence >= config.likely_confidence
            and len(track.text) >= _MIN_WORD_LENGTH
            and len(track.observations) < config.max_observation_count
            and sum(p.text == track.text and p.confidence >= config.likely_confidence for p in posteriors) < 2
            and not is_common_word(track.text, self._pipeline.recognizer.vocabulary)
        )

    def _create_observation(self, word: BoxReading, snapshot: Snapshot) -> Observation:
        reading = word.reading
        posterior = Posterior(reading.text, reading.confidence, word.probabilities, self._alphabet)
        return Observation(snapshot, posterior, word.is_regrouped)
