"""Stage I across selected frames: not searching a moving image again while it shows the same things."""

import math
from dataclasses import dataclass

import numpy as np

from ..geometry.regions import Region
from ..stats import PipelineStats
from .motion import compute_shift, find_new_region
from .scheduler import TIME_TOLERANCE, SelectedFrame


@dataclass(frozen=True)
class PostponementConfig:
    """Settings of `SearchPostponer`, all empirical. A shift is a fraction of the frame's width or height."""

    min_area_fraction: float = 0.5
    """Only the search of more than this fraction of the frame is postponed."""
    max_frame_count: int = 2
    """Consecutive selected frames whose search may be postponed."""
    max_seconds: float = 1.2
    """Between two searches."""
    max_shift: float = 0.25
    """Between two searches. Words in a fast pan are legible in few frames, so each one counts."""
    max_textless_shift: float = 0.45
    """The same after a search that found no text; a passing word is still in two searched frames."""
    max_textless_box_count: int = 2
    """A search with this many boxes or fewer counts as having found no text, since some are false."""
    initial_seconds: float = 1.0
    """No search is postponed at a video's start, whose words have had no earlier chance."""


class SearchPostponer:
    """Parallax and blur change most of a moving camera's image, although little in it is new.

    Such a frame is searched only where something has appeared. A later frame is then searched whole.

    Attributes:
        postponed_frame: The last frame given to `select_region`, if its search was left to a later one.
    """

    def __init__(
        self, look_rate: float, stats: PipelineStats, config: PostponementConfig | None = None
    ) -> None:
        self.postponed_frame: SelectedFrame | None = None
        self._selection_interval = 1 / look_rate
        self._stats = stats
        self._config = config or PostponementConfig()
        self._start_time = -math.inf
        self._search_time = -math.inf
        self._frame_count = 0
        self._motion = np.eye(3)
        self._has_text = True

    def select_region(self, frame: SelectedFrame, is_last: bool) -> Region | None:
        """Return the region of `frame` to search now. Call it for every selected frame, in order."""
        if not frame.steps:
            self._start_time = frame.time
        self._motion = frame.motion @ self._motion
        if not is_last and self._can_postpone(frame):
            with self._stats.measure_stage("motion", selections=1):
                region = find_new_region(frame.steps[0].previous, frame.steps[-1].current, frame.motion)
            if not self._is_large(region, frame):
                self.postponed_frame = frame
                self._frame_count += 1
                return region
        region = frame.region if self.postponed_frame is None else frame.view.bounds
        self.postponed_frame = None
        self._search_time = frame.time
        self._frame_count = 0
        self._motion = np.eye(3)
        return region

    def record_boxes(self, frame: SelectedFrame, region: Region, box_count: int) -> None:
        """Record that the search of `region` in `frame` found `box_count` boxes."""
        has_text = box_count > self._config.max_textless_box_count
        self._has_text = has_text or (self._has_text and not self._is_large(region, frame))

    def _can_postpone(self, frame: SelectedFrame) -> bool:
        """Return whether the limits will still hold at the next frame, if the camera keeps its speed."""
        config = self._config
        bounds = frame.view.bounds
        max_shift = config.max_shift if self._has_text else config.max_textless_shift
        return (
            frame.time - self._start_time > config.initial_seconds
            and not frame.is_close_search
            and frame.steps[0].previous.bounds == bounds
            and self._is_large(frame.region, frame)
            and self._frame_count < config.max_frame_count
            and frame.time + self._selection_interval - self._search_time
            < config.max_seconds + TIME_TOLERANCE
            and compute_shift(frame.motion @ self._motion, bounds) < max_shift
        )

    def _is_large(self, region: Region | None, frame: SelectedFrame) -> bool:
        return region is not None and region.area > self._config.min_area_fraction * frame.view.bounds.area
