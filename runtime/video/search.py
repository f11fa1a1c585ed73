"""Text detection in selected frames, with a rate limit on the passes that look for small text."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..geometry.quads import make_empty_quads
from ..geometry.regions import Region
from ..pipeline import ImagePipeline
from .postponement import SearchPostponer
from .scheduler import CLOSE_SEARCH_SIDE, SelectedFrame


@dataclass(frozen=True)
class SearchConfig:
    """Settings of `TextSearch`."""

    refinement_rate: float = 600_000
    """Detector input pixels per second for the passes that look for small text; empirical."""
    max_refinement_seconds: float = 1.5
    """The longest interval for which those passes are postponed."""
    free_refinement_pixels: float = 60_000
    """Passes up to this size, a quarter of a first pass, are never postponed."""


class SearchResult(NamedTuple):
    """The word boxes (N, 4, 2) that were detected in `region` of `frame`, if any was searched."""

    frame: SelectedFrame
    region: Region | None
    quads: np.ndarray
    is_postponed: bool = False
    """Whether the whole of a later frame will be searched instead of the rest of this one."""


class TextSearch:
    """Runs the detector. Refinement can cost ten times the first pass, so a leaky bucket limits it.

    A postponed refinement is made up for in a later frame, even if that frame has not changed.
    """

    def __init__(self, pipeline: ImagePipeline, config: SearchConfig | None = None) -> None:
        self._pipeline = pipeline
        self._config = config or SearchConfig()
        self._close_pipeline = pipeline.create_video_pipeline(CLOSE_SEARCH_SIDE)
        self._postponer = SearchPostponer(pipeline.options.look_rate, pipeline.stats)
        self._next_refinement_time = -np.inf
        self._is_refinement_postponed = False

    def search_frame(self, frame: SelectedFrame | None, is_last: bool = False) -> SearchResult | None:
        """Detect text in the region that the scheduler chose for `frame`, unless stage I postpones that.

        With `is_last`, a search that is still postponed runs, in the previous frame if `frame` is None.
        """
        if frame is None and is_last and self._postponer.postponed_frame is not None:
            frame = replace(self._postponer.postponed_frame, steps=[])
        if frame is None:
            return None
        config = self._config
        region = frame.region
        if self._pipeline.options.best_frame:
            region = self._postponer.select_region(frame, is_last)
        is_postponed = self._postponer.postponed_frame is not None
        is_refinement_due = frame.time >= self._next_refinement_time
        if is_refinement_due and self._is_refinement_postponed and not is_postponed:
            region = frame.view.bounds
            self._is_refinement_postponed = False
        if region is None:
            return SearchResult(frame, None, make_empty_quads(), is_postponed)

        def should_refine(pixel_count: float) -> bool:
            if not is_refinement_due and pixel_count > config.free_refinement_pixels:
                self._is_refinement_postponed = True
                return False
            start = max(self._next_refinement_time, frame.time - config.max_refinement_seconds)
            self._next_refinement_time = min(
                start + pixel_count / config.refinement_rate, frame.time + config.max_refinement_seconds
            )
            return True

        pipeline = self._close_pipeline if frame.is_close_search else self._pipeline
        quads = pipeline.detect_text(frame.view, region, should_refine)
        self._postponer.record_boxes(frame, region, len(quads))
        return SearchResult(frame, region, quads, is_postponed)
