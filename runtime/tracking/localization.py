"""Finding tracked words in a new frame from their pixels, without the detector."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..geometry.regions import Region
from ..video.motion import compute_flow
from ..video.scheduler import SelectedFrame
from .config import TrackerConfig
from .template import Match, measure_quad, measure_quality
from .track import Track

_NOISE_HEADROOM = 1.3  # Factor on a track's recent peak residual that is still no change.
_MAX_SHORT_ASPECT_RATIO = 1.5  # Width / height of about two characters.
_SHORT_MARGIN_RATIO = 2.7  # A short box's margin holds a comma and a cut character, which get no box.
_MIN_BLUR_RATIO = 1.12  # Between two qualities; less is within the differences between words.
_NOISE_DECAY = 0.6  # Per selected frame.


def stack_quads(tracks: Sequence[Track]) -> np.ndarray:
    """Return the quads of `tracks` as float32 (N, 4, 2)."""
    return np.array([track.quad for track in tracks], np.float32).reshape(-1, 4, 2)


def find_truncated(quads: np.ndarray, bounds: Region, margin: float) -> np.ndarray:
    """Return a mask (N,) of the `quads` whose text may continue outside `bounds`.

    Those end within `margin` text heights of an edge, or have a quarter of their height outside.
    """
    along = (quads[:, 1] + quads[:, 2] - quads[:, 0] - quads[:, 3]) / 2
    normal = (quads[:, 2] + quads[:, 3] - quads[:, 0] - quads[:, 1]) / 2
    widths, heights = np.hypot(*along.T)[:, None] + 1e-3, np.hypot(*normal.T)[:, None] + 1e-3
    # The detector cannot tell the axis of one or two characters, so they get the margin on all sides.
    is_short = widths < _MAX_SHORT_ASPECT_RATIO * heights
    normal_reach = np.where(is_short, 0.5 + margin, 0.25)
    end_margins = np.where(is_short, max(margin, _SHORT_MARGIN_RATIO * margin), margin)
    extents = np.abs(along) * (0.5 + end_margins * heights / widths) + np.abs(normal) * normal_reach
    centers = quads.mean(1)
    return np.asarray(((centers < extents) | (centers + extents > (bounds.right, bounds.bottom))).any(1))


def locate_tracks(tracks: Sequence[Track], frame: SelectedFrame, config: TrackerConfig) -> dict[Track, Match]:
    """Move each track to its predicted position in `frame`, and return the matches of those found.

    The prediction is the camera's motion plus the track's own velocity. Optical flow is also tried, and so
    is no motion at all, except for a passing word, whose position an equal one may have taken.
    """
    if not tracks:
        return {}
    seconds = sum(step.seconds for step in frame.steps)
    unknown_seconds = sum(step.seconds for step in frame.steps if not step.is_known)
    previous = stack_quads(tracks)
    velocities = np.array(
        [(0, 0) if track.velocity is None else track.velocity for track in tracks], np.float32
    )
    predicted = cv2.transform(previous, frame.motion[:2]) + seconds * velocities[:, None]
    flow_centers, has_flow = _follow_centers(previous.mean(1), velocities, frame)
    flowed = predicted + (flow_centers - predicted.mean(1))[:, None]
    displacements = np.hypot(*(predicted - previous).mean(1).T).tolist()
    is_outside = find_truncated(predicted, frame.view.bounds, -1).tolist()
    max_speed = config.unknown_speed * max(frame.view.bounds)
    matches = {}
    for index, track in enumerate(tracks):
        guesses = [] if is_outside[index] else [predicted[index]]
        if track.is_visible:
            guesses = [flowed[index]] * bool(has_flow[index]) + guesses
            if track.may_be_overlay or unknown_seconds:
                guesses.append(previous[index])
        match = _match_guesses(track, frame, guesses, config)
        if match and match.correlation >= (
            config.min_correlation if track.is_visible else config.strong_correlation
        ):
            matches[track] = match
            distance = math.dist(match.quad[0].tolist(), previous[index, 0].tolist())
            track.may_be_overlay = distance < measure_quad(match.quad)[1]
        is_new = track.velocity is None and track.is_visible
        track.uncertainty += config.parallax * displacements[index]
        track.uncertainty += max_speed * (seconds if is_new else unknown_seconds / 2)
        track.quad = predicted[index]
        track.missed_frame_count += 1
    return matches


def has_changed(track: Track, match: Match, config: TrackerConfig) -> bool:
    """Return whether `match` differs from the template locally, as when a character changes.

    The threshold is higher after a false alarm, such as from a background that moves behind the text.
    """
    peak, typical = track.template.measure_change(match.patch)
    track.residual = peak
    track.noise = min(track.noise, max(peak, _NOISE_DECAY * track.noise))
    if peak <= config.min_change + _NOISE_HEADROOM * track.noise:
        return False
    tolerance = config.change_to_noise_ratio * typical
    # Another word raises the residual everywhere, as blur does, but leaves the sharpness as it was.
    sharpness_ratio = measure_quality(match.patch, 1) / (measure_quality(track.template.pixels, 1) + 1e-6)
    if abs(math.log(sharpness_ratio + 1e-6)) < math.log(_MIN_BLUR_RATIO):
        tolerance = min(tolerance, config.max_noise_tolerance)
    return peak > config.min_change + tolerance


def _match_guesses(
    track: Track, frame: SelectedFrame, guesses: list[np.ndarray], config: TrackerConfig
) -> Match | None:
    """Return the best match from distinct `guesses`, stopping at the first strong one."""
    best = None
    tried: list[list[float]] = []
    for guess in guesses:
        corner = guess[0].tolist()
        if tried and min(math.dist(corner, other) for other in tried) < measure_quad(guess)[1] / 2:
            continue
        tried.append(corner)
        match = track.template.match(frame.view, guess)
        if match.correlation >= config.strong_correlation:
            return match
        if best is None or match.correlation > best.correlation:
            best = match
    return best


def _follow_centers(
    centers: np.ndarray, velocities: np.ndarray, frame: SelectedFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Follow `centers` (N, 2) by optical flow through the frame's steps. Also return a mask of successes."""
    is_found = np.ones(len(centers), bool)
    points = centers[:, None]
    for step in frame.steps:
        if step.previous.bounds != step.current.bounds:
            return centers, ~np.ones_like(is_found)
        if step.previous.is_identical(step.current):
            continue
        factor = step.previous.factor
        guesses = cv2.transform(points, step.motion[:2]) + step.seconds * velocities[:, None]
        moved, is_step_found = compute_flow(step.previous, step.current, points / factor, guesses / factor)
        points = np.where(is_step_found[:, None, None], moved * factor, guesses)
        is_found &= is_step_found
    return points[:, 0], is_found
