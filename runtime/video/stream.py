"""Video whose frames come from the caller's program."""

import math
import numbers
from collections.abc import Callable, Iterable

import cv2
import numpy as np

from ..errors import E2vtsError
from ..imaging.transforms import convert_to_bgr
from ..imaging.views import ArrayImage
from ..pipeline import ImagePipeline
from ..results import Word
from .frames import downscale_padded_plane
from .pipeline import VideoTracker


class FrameStream:
    """Takes frames one at a time, and returns words as they fall due. See `Spotter.open_stream`.

    The work is done within the calls, which must come from one thread at a time.
    """

    def __init__(
        self,
        pipeline: ImagePipeline,
        early_records: bool,
        finalize_words: Callable[[list[Word]], Iterable[Word]] = list,
    ) -> None:
        self._stats = pipeline.stats
        self._tracker: VideoTracker | None = VideoTracker(pipeline, early_records)
        self._finalize_words = finalize_words
        self._timestamp: float | None = None

    def push_frame(self, image: np.ndarray, timestamp: float) -> list[Word]:
        """Add a BGR `image` taken at `timestamp` seconds, and return the words that are now due.

        The caller may overwrite `image` afterwards. Timestamps have any origin, and must not decrease.

        Raises:
            E2vtsError: An argument is invalid, which leaves the stream usable, or the stream is closed.
        """
        tracker = self._tracker
        if tracker is None:
            raise E2vtsError("push_frame was called on a closed stream")
        if (
            isinstance(timestamp, bool)
            or not isinstance(timestamp, numbers.Real)
            or not math.isfinite(timestamp)
        ):
            raise E2vtsError(f"timestamp must be a finite number of seconds, not {timestamp!r}")
        time = float(timestamp)
        if self._timestamp is not None and time < self._timestamp:
            raise E2vtsError(f"timestamp must not decrease, but {time} follows {self._timestamp}")
        pixels = convert_to_bgr(image)
        selected = None
        if tracker.scheduler.needs_sample(time):
            selected = tracker.select_frame(_ArrayFrame(pixels.copy() if pixels is image else pixels), time)
        self._stats.frame_count += 1
        self._stats.video_seconds += 0 if self._timestamp is None else time - self._timestamp
        self._timestamp = time
        return list(self._finalize_words(tracker.update_tracks(tracker.search_frame(selected))))

    def close(self) -> list[Word]:
        """End the stream, and return the remaining words. A second call returns none."""
        tracker, self._tracker = self._tracker, None
        if tracker is None:
            return []
        result = tracker.search_frame(tracker.scheduler.finish(), is_last=True)
        return list(self._finalize_words(tracker.update_tracks(result, is_last=True)))


class _ArrayFrame(ArrayImage):
    """An `ArrayImage` whose luma is cheap at several factors, as tracking needs."""

    def __init__(self, image: np.ndarray) -> None:
        super().__init__(image)
        self._luma_by_factor: dict[int, np.ndarray] = {1: cv2.cvtColor(self.image, cv2.COLOR_BGR2GRAY)}

    def get_luma(self, factor: int) -> np.ndarray:
        if factor not in self._luma_by_factor:
            self._luma_by_factor[factor] = downscale_padded_plane(self._luma_by_factor[1], self.width, factor)
        return self._luma_by_factor[factor]
