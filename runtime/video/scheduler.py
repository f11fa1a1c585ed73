"""Selection of the frames to process, and of the region of each in which to detect text."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from ..filters.sharpness import select_sharpest_frame
from ..geometry.regions import Region
from ..imaging.views import ImageView
from ..options import Options
from ..stats import PipelineStats
from .motion import MotionEstimator, Thumbnail, compute_shift, compute_zoom, find_changed_region

TIME_TOLERANCE = 0.005
"""Seconds; containers round timestamps to milliseconds."""
CLOSE_SEARCH_SIDE = 1280
"""A frame with a longer side, in pixels, is searched at this size once the camera is at rest; empirical."""


@dataclass(frozen=True)
class SchedulerConfig:
    """Settings of `DetectionScheduler`. A shift is a fraction of the frame's width or height."""

    max_shift_per_sample: float = 0.1
    """Sampling speeds up to stay below this shift, which is the optical flow's range."""
    max_shift: float = 0.3
    """A frame is selected early at this shift, so that a passing word is in three selected frames."""
    min_blur_shift: float = 0.004
    """Stage I runs only if the camera shifts by this much between samples; empirical."""
    refresh_seconds: float = 5.0
    """The longest interval between searches of the whole frame, changed or not."""
    refresh_zoom: float = 1.15
    """The whole frame is searched when it has grown by this factor, which can make text legible."""
    max_close_fraction: float = 0.25
    """A changed region up to this fraction of the frame gets a close search, for the cost of a first pass."""
    max_rest_shift: float = 0.0005
    """Between selected frames, for a camera at rest; a pixel at 1080p."""
    max_step_count: int = 100
    """Samples between selected frames that are kept for optical flow, which bounds memory."""


@dataclass(frozen=True)
class MotionStep:
    """The camera's motion from one sampled frame to the next."""

    previous: Thumbnail
    current: Thumbnail
    seconds: float
    motion: np.ndarray
    """3x3, in frame pixels; only a change of the frame's size if `is_known` is False."""
    is_known: bool


@dataclass(frozen=True)
class SelectedFrame:
    """A frame in which tracks are updated."""

    view: ImageView
    time: float
    utc: float | None
    steps: list[MotionStep]
    """From the previous selected frame to this one."""
    region: Region | None
    """Where to detect text, or None if nothing has changed."""
    is_close_search: bool = False
    """Whether to detect at `CLOSE_SEARCH_SIDE`."""

    @functools.cached_property
    def motion(self) -> np.ndarray:
        """The camera's motion since the previous selected frame."""
        return compose_steps(self.steps)


@dataclass(frozen=True)
class _Sample:
    view: ImageView
    time: float
    utc: float | None
    thumbnail: Thumbnail


class DetectionScheduler:
    """Follows the camera through sampled frames, and selects one at least every 1 / `look_rate` seconds.

    Attributes:
        sample_interval: Seconds after the last sample at which the next one is needed.
    """

    def __init__(self, options: Options, stats: PipelineStats, config: SchedulerConfig | None = None) -> None:
        self._options = options
        self._stats = stats
        self._config = config or SchedulerConfig()
        self._base_interval = 1 / options.sample_rate
        self._reset_state()

    def _reset_state(self) -> None:
        self.sample_interval = self._base_interval
        self._offer_time = -math.inf
        self._estimator = MotionEstimator()
        self._latest: _Sample | None = None
        self._velocity = np.zeros((3, 3))
        self._candidates: list[_Sample] = []
        self._steps: list[MotionStep] = []
        self._selection_time = -math.inf
        self._reference: Thumbnail | None = None
        self._reference_motion = np.eye(3)
        self._refresh_time = -math.inf
        self._refresh_zoom = 1.0
        self._is_scene_new = True

    def needs_sample(self, time: float) -> bool:
        """Return whether a frame at `time` seconds should be added. Call it for every frame, in order."""
        frame_period = time - self._offer_time
        self._offer_time = time
        return self._latest is None or time - self._latest.time >= self.sample_interval - frame_period / 2

    def add_frame(
        self, view: ImageView, time: float, utc: float | None = None, *, is_busy: bool = False
    ) -> SelectedFrame | None:
        """Add a sampled frame at `time` seconds, and return a recent frame if one is due.

        While `is_busy`, no frame is selected, but the camera's motion is still followed.
        """
        self._stats.sampled_frame_count += 1
        with self._stats.measure_stage("motion", frames=1, pixels=view.bounds.area):
            sample = _Sample(view, time, utc, Thumbnail(view))
            if self._latest is not None:
                self._add_step(self._latest, sample)
            self._latest = sample
            self._candidates = [*self._candidates, sample][-self._options.window :]
            if is_busy or not self._is_due(sample):
                return None
        return self._select_candidate(self._find_best_candidate())

    def finish(self) -> SelectedFrame | None:
        """Return the last sampled frame, unless it was already selected, and start a new video."""
        frame = self._select_candidate(len(self._candidates) - 1) if self._candidates else None
        self._reset_state()
        return frame

    def predict_motion(self, time: float) -> np.ndarray:
        """Return the camera's motion from the last selected frame to `time`, just after the last sample."""
        seconds = 0.0 if self._latest is None else time - self._latest.time
        return np.asarray((np.eye(3) + self._velocity * seconds) @ compose_steps(self._steps))

    def _is_due(self, sample: _Sample) -> bool:
        """Return whether waiting for another sample would exceed the detection interval."""
        if not self._steps:
            return True
        next_time = sample.time + self._steps[-1].seconds
        if next_time - self._selection_time > 1 / self._options.look_rate + TIME_TOLERANCE:
            return True
        return compute_shift(compose_steps(self._steps), sample.view.bounds) > self._config.max_shift

    def _add_step(self, previous: _Sample, current: _Sample) -> None:
        seconds = max(1e-3, current.time - previous.time)
        guess = np.eye(3) + self._velocity * min(seconds, 3 * self._base_interval)
        motion = self._estimator.estimate_motion(previous.thumbnail, current.thumbnail, guess)
        is_known = motion is not None
        if motion is None:
            motion = np.diag(
                [current.view.width / previous.view.width, current.view.height / previous.view.height, 1]
            )
        self._velocity = (motion - np.eye(3)) * (is_known / seconds)
        speed = compute_shift(motion, current.view.bounds) * (is_known / seconds)
        self.sample_interval = min(self._base_interval, self._config.max_shift_per_sample / (speed + 1e-6))
        step = MotionStep(previous.thumbnail, current.thumbnail, seconds, motion, is_known)
        if len(self._steps) >= self._config.max_step_count:
            last = self._steps.pop()
            step = MotionStep(
                last.previous, step.current, last.seconds + seconds, motion @ last.motion, False
            )
        self._steps.append(step)

    def _find_best_candidate(self) -> int:
        """Stage I: return the index of the sharpest candidate in the later half of the interval."""
        last = len(self._candidates) - 1
        if not self._options.best_frame or not self._steps:
            return last
        latest = self._candidates[last]
        step = self._steps[-1]
        if step.is_known and compute_shift(step.motion, latest.view.bounds) < self._config.min_blur_shift:
            return last
        earliest_time = (self._selection_time + latest.time) / 2 + TIME_TOLERANCE
        views = [
            sample.view
            for sample in self._candidates
            if sample is latest or (sample.time > earliest_time and sample.view.bounds == latest.view.bounds)
        ]
        self._stats.blurred_frame_count += len(views) - 1
        ranked_count = len(views) if len(views) > 1 else 0
        pixel_count = ranked_count * latest.view.bounds.area
        with self._stats.measure_stage("best frame", frames=ranked_count, pixels=pixel_count):
            best_view = views[select_sharpest_frame(views, self._options.fft_weight)]
        return [sample.view for sample in self._candidates].index(best_view)

    def _select_candidate(self, index: int) -> SelectedFrame:
        sample = self._candidates[index]
        self._candidates = self._candidates[index + 1 :]
        step_count = max(0, len(self._steps) - len(self._candidates))
        steps, self._steps = self._steps[:step_count], self._steps[step_count:]
        self._selection_time = sample.time
        with self._stats.measure_stage("motion", selections=1):
            region = self._find_search_region(sample, compose_steps(steps))
        frame = SelectedFrame(sample.view, sample.time, sample.utc, steps, region)
        return self._choose_close_search(frame) if steps else frame

    def _choose_close_search(self, frame: SelectedFrame) -> SelectedFrame:
        """A first pass can miss small text, of which a camera at rest gets no other view for seconds."""
        config = self._config
        bounds = frame.view.bounds
        if max(bounds) <= CLOSE_SEARCH_SIDE or compute_shift(frame.motion, bounds) > config.max_rest_shift:
            return frame
        if frame.region is None and self._is_scene_new:
            self._is_scene_new = False
            return replace(frame, region=bounds, is_close_search=True)
        is_small = frame.region is not None and frame.region.area <= config.max_close_fraction * bounds.area
        return replace(frame, is_close_search=is_small)

    def _find_search_region(self, sample: _Sample, motion: np.ndarray) -> Region | None:
        """Return what has changed since the last frame that was searched."""
        self._reference_motion = motion @ self._reference_motion
        self._refresh_zoom *= compute_zoom(motion)
        region: Region | None = sample.view.bounds
        if (
            self._reference is not None
            and sample.time - self._refresh_time < self._config.refresh_seconds
            and self._refresh_zoom < self._config.refresh_zoom
        ):
            region = find_changed_region(self._reference, sample.thumbnail, self._reference_motion)
            self._is_scene_new |= region == sample.view.bounds
        if region is not None:
            self._reference = sample.thumbnail
            self._reference_motion = np.eye(3)
        if region == sample.view.bounds:
            self._refresh_time = sample.time
            self._refresh_zoom = 1.0
        return region


def compose_steps(steps: list[MotionStep]) -> np.ndarray:
    """Return the camera's motion over consecutive `steps`."""
    motion = np.eye(3)
    for step in steps:
        motion = step.motion @ motion
    return motion
