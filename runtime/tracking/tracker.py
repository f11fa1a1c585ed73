"""The life cycle of tracks: following, confirming, replacing and closing them."""

import itertools
import math

import numpy as np

from ..geometry.quads import compute_heights
from ..pipeline import ImagePipeline
from ..video.scheduler import SelectedFrame
from ..video.search import SearchResult
from .association import (
    MIN_OVERLAP,
    align_corners,
    compute_coverage,
    compute_overlaps,
    match_boxes,
    match_observations,
    reacquire_tracks,
)
from .config import TrackerConfig
from .links import link_lines, link_new_tracks, link_returned_tracks, merge_into_successor
from .localization import find_truncated, has_changed, locate_tracks, stack_quads
from .reader import TrackReader
from .redetection import complete_detections
from .regrouping import add_code_fragments, remove_covered_boxes
from .template import Match, Template, measure_quad, measure_quality
from .track import Observation, Track

_UNDETECTED_VIEW_WEIGHT = 0.93  # A box that was only followed is less accurate than a detected one.


class Tracker:
    """Turns selected frames and their detections into tracks.

    A word is followed by its pixels. It is read when it is first detected and when its pixels
    change, and from its best other views only if that leaves a doubt.
    """

    def __init__(self, pipeline: ImagePipeline, config: TrackerConfig | None = None) -> None:
        self.tracks: list[Track] = []
        self.config = config or TrackerConfig()
        self.reader = TrackReader(pipeline, self.config)
        self._pipeline = pipeline
        self._numbers = itertools.count(1)
        self._frame_count = 0

    def update(self, result: SearchResult) -> None:
        """Advance to the frame of `result`, and apply its detections."""
        frame, region, quads, is_postponed = result
        self._frame_count += 1
        measure_stage = self._pipeline.stats.measure_stage
        with measure_stage("track", frames=int(bool(self.tracks)), words=len(self.tracks), boxes=len(quads)):
            matches, changed = self._follow_tracks(frame)
            entering = self._end_moving_fragments(matches, changed)
            known = [track for track in matches if not track.is_truncated]
            missing = [
                track
                for track in self.tracks
                if track.missed_frame_count == 1 and track.confidence >= self.config.reliable_confidence
            ]
            unexplained = missing + entering
            if is_postponed:
                unexplained = missing if len(missing) <= self.config.max_missing_count else []
        quads = complete_detections(self._pipeline, frame.view, region, quads, known, unexplained)
        with measure_stage("track"):
            quads = quads[compute_heights(quads) >= self.config.min_text_height]
            quads, detected = self._confirm_detections(frame, quads, matches)
            quads = remove_covered_boxes(quads, list(matches), self.reader.reads_lines, self.config)
            quads = self._remove_truncated(frame, quads)
            quads = self._add_changed_boxes(quads, changed)
            if not self.reader.reads_lines:
                quads = add_code_fragments(quads, list(matches))
        for track, match in matches.items():
            weight = 1.0 if track in detected else _UNDETECTED_VIEW_WEIGHT
            self.reader.offer_view(track, frame, match.patch, weight)
        observations = self.reader.read_boxes(frame, quads) if len(quads) else []
        with measure_stage("track"):
            self._add_observations(frame, observations)
            link_returned_tracks(self.tracks)
            if self._pipeline.options.lines:
                link_lines(self.tracks, frame)

    def close_tracks(self, time: float = math.inf) -> list[Track]:
        """Remove and return the tracks that have ended by `time` seconds, with their final text."""
        closed = [track for track in self.tracks if self._has_ended(track, time)]
        for track in closed:
            track.is_open = False
        self.tracks = [track for track in self.tracks if track.is_open]
        closed = [track for track in closed if self._is_whole_word(track)]
        self.reader.resolve_tracks([*dict.fromkeys([*closed, *(r for t in closed for r in t.rivals)])])
        return [track for track in closed if not merge_into_successor(track)]

    def _is_whole_word(self, track: Track) -> bool:
        """Return False for a box at the frame's edge, unless it stayed there as no passing fragment does."""
        if not track.is_truncated or track.record_number is not None or self._frame_count == 1:
            return True
        if track.is_replaced or track.velocity is None or track.end == track.start:
            return False
        is_camera_still = math.hypot(*track.velocity) < measure_quad(track.quad)[1]
        return is_camera_still or track.end - track.start > self.config.fragment_seconds

    def _has_ended(self, track: Track, time: float) -> bool:
        config = self.config
        if time == math.inf or track.is_replaced:
            return True
        if track.is_visible:
            return False
        if any(
            other.start > track.end and other.end - other.start > config.fragment_seconds
            for other in track.successors
        ):
            return True
        return time - track.end > config.lost_seconds and track.missed_frame_count >= config.lost_frame_count

    def _follow_tracks(self, frame: SelectedFrame) -> tuple[dict[Track, Match], list[Track]]:
        """Return the matches of the tracks that are unchanged in `frame`, and the tracks that changed."""
        config = self.config
        matches = locate_tracks(self.tracks, frame, config)
        quads = np.array([match.quad for match in matches.values()]).reshape(-1, 4, 2)
        is_truncated = find_truncated(quads, frame.view.bounds, 0).tolist()
        unchanged = {}
        changed = []
        for (track, match), is_leaving in zip(matches.items(), is_truncated, strict=True):
            if is_leaving and not track.is_truncated:
                continue
            if not has_changed(track, match, config):
                self._mark_found(track, frame, match.quad, match.correlation < config.refresh_correlation)
                unchanged[track] = match
            elif track.missed_frame_count == 1:
                self._move_track(track, frame, match.quad)
                changed.append(track)
        return unchanged, changed

    def _end_moving_fragments(self, matches: dict[Track, Match], changed: list[Track]) -> list[Track]:
        """End and return the tracks that began at the frame's edge and have not stayed there."""
        moved = []
        for track in self.tracks:
            if track.edge_quad is None:
                continue
            is_displaced = np.abs(track.quad - track.edge_quad).max() > measure_quad(track.quad)[1] / 2
            is_located = track.is_visible or track in changed
            if (is_located and is_displaced) or (not track.is_visible and track.end == track.start):
                matches.pop(track, None)
                track.is_replaced = True
                track.missed_frame_count += 1
                moved.append(track)
        return moved

    def _confirm_detections(
        self, frame: SelectedFrame, quads: np.ndarray, matches: dict[Track, Match]
    ) -> tuple[np.ndarray, set[Track]]:
        """Assign the `quads` whose pixels a track explains. Return the others, and the confirmed tracks."""
        config = self.config
        if not len(quads):
            return quads, set()
        is_truncated = find_truncated(quads, frame.view.bounds, config.edge_margin)
        is_explained = np.zeros(len(quads), bool)
        detected = set()
        visible = list(matches)
        for index, track_index in match_boxes(quads, visible, config):
            track = visible[track_index]
            if track.is_truncated and not is_truncated[index]:
                continue
            is_explained[index] = True
            track.detection_count += 1
            detected.add(track)
            is_stale = matches[track].correlation < config.refresh_correlation
            quad = align_corners(quads[index], track.quad)
            width, height = measure_quad(track.quad)
            is_longer = measure_quad(quad)[0] > width + config.min_length_gain * height
            if not is_truncated[index] and (
                is_stale or is_longer or track.confidence < config.settled_confidence
            ):
                track.quad = quad
                track.template = Template(frame.view, track.quad)
        lost = [track for track in self.tracks if track not in matches and not track.is_truncated]
        indices = np.flatnonzero(~is_explained & ~is_truncated)
        for index, track, match in reacquire_tracks(lost, frame, quads[indices], config):
            self._mark_found(track, frame, match.quad, True)
            matches[track] = match
            if match_boxes(quads[indices[index], None], [track], config):
                is_explained[indices[index]] = True
                track.detection_count += 1
                detected.add(track)
        return quads[~is_explained], detected

    def _remove_truncated(self, frame: SelectedFrame, quads: np.ndarray) -> np.ndarray:
        """Start unread tracks for the `quads` at the frame's edge, and return the others."""
        if self.reader.reads_lines or not len(quads):  # A truncated line still holds whole words.
            return quads
        is_truncated = find_truncated(quads, frame.view.bounds, self.config.edge_margin)
        self._start_truncated_tracks(frame, quads[is_truncated])
        return quads[~is_truncated]

    def _start_truncated_tracks(self, frame: SelectedFrame, quads: np.ndarray) -> None:
        if not len(quads):
            return
        known = stack_quads([track for track in self.tracks if track.is_visible])
        for quad in quads[~(compute_overlaps(quads, known) > MIN_OVERLAP).any(1)]:
            track = self._start_track(frame, quad)
            track.edge_quad = quad
            self.reader.offer_view(track, frame, track.template.pixels)

    def _add_changed_boxes(self, quads: np.ndarray, changed: list[Track]) -> np.ndarray:
        """Add the boxes of the `changed` words that the detector missed."""
        boxes = stack_quads(
            [t for t in changed if not t.is_visible and t.confidence >= self.config.reliable_confidence]
        )
        if not len(boxes):
            return quads
        others = np.concatenate([quads, stack_quads([track for track in self.tracks if track.is_visible])])
        return np.concatenate([quads, boxes[compute_coverage(boxes, others) < MIN_OVERLAP / 2]])

    def _add_observations(self, frame: SelectedFrame, observations: list[Observation]) -> None:
        config = self.config
        if not observations:
            return
        if self.reader.reads_lines:
            quads = np.array([observation.snapshot.quad for observation in observations])
            is_truncated = find_truncated(quads, frame.view.bounds, config.edge_margin)
            self._start_truncated_tracks(frame, quads[is_truncated])
            observations = list(itertools.compress(observations, ~is_truncated))
        known = [track for track in self.tracks if not track.is_truncated]
        partners = {index: known[other] for index, other in match_observations(observations, known, config)}
        started = []
        for index, observation in enumerate(observations):
            snapshot = observation.snapshot
            track = partners.get(index)
            if track is None:
                track = self._start_track(frame, snapshot.quad)
                started.append(track)
            else:
                if track.confidence < config.legible_confidence and not track.is_visible:
                    track.start = frame.time  # Its earlier pixels need not have been this word.
                track.detection_count += 1
                track.noise = max(track.noise, min(track.residual, config.max_noise))
                self._mark_found(track, frame, snapshot.quad, True)
            quality = measure_quality(track.template.pixels, measure_quad(snapshot.quad)[1])
            self.reader.add_observation(
                track, observation._replace(snapshot=snapshot._replace(quality=quality))
            )
        link_new_tracks(started, [track for track in self.tracks if track not in started], config)

    def _start_track(self, frame: SelectedFrame, quad: np.ndarray) -> Track:
        track = Track(next(self._numbers), quad, Template(frame.view, quad), frame.time, frame.time)
        self.tracks.append(track)
        return track

    def _move_track(self, track: Track, frame: SelectedFrame, quad: np.ndarray) -> None:
        """Replace the predicted quad by the measured `quad`, and correct the velocity by the error."""
        if frame.time > track.end:
            correction = (quad - track.quad).sum(0) / (4 * (frame.time - track.end))
            track.velocity = correction if track.velocity is None else track.velocity + correction
        track.quad = quad
        track.uncertainty = 0.0

    def _mark_found(self, track: Track, frame: SelectedFrame, quad: np.ndarray, should_capture: bool) -> None:
        self._move_track(track, frame, quad)
        track.end = frame.time
        track.missed_frame_count = 0
        if should_capture:
            track.template = Template(frame.view, quad)
