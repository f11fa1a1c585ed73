"""A second detection, around the words that the scheduler's search region cut or left out."""

from collections.abc import Sequence

import numpy as np

from ..detection.tiling import merge_nearby_regions
from ..geometry.quads import convert_quads_to_rboxes, convert_rboxes_to_quads
from ..geometry.regions import Region, compute_bounding_region, touches_inner_edge
from ..imaging.views import ImageView
from ..pipeline import ImagePipeline
from .association import COVERED_FRACTION, MIN_OVERLAP, compute_coverage, compute_overlaps
from .localization import find_truncated, stack_quads
from .track import Track

_SEARCH_MARGINS = (6.0, 1.5)  # Text heights, along and across a word, that hold the rest of it.
_CUT_DISTANCE = 8  # Pixels; a box this close to a search region's edge may be cut by it.


def complete_detections(
    pipeline: ImagePipeline,
    view: ImageView,
    region: Region | None,
    quads: np.ndarray,
    known: Sequence[Track],
    unexplained: Sequence[Track],
) -> np.ndarray:
    """Return the `quads` (N, 4, 2) that lie within `region`, and those found by searching again.

    The search covers the cut boxes that no `known` track explains, and the `unexplained` tracks outside
    `region`: a changed digit can be too small for the scheduler's thumbnails.
    """
    bounds = view.bounds
    if region == bounds:
        return quads
    boxes = stack_quads(unexplained)
    if region is not None:
        is_cut = touches_inner_edge(quads, region, bounds, _CUT_DISTANCE)
        cut_quads, quads = quads[is_cut], quads[~is_cut]
        is_new = compute_coverage(cut_quads, stack_quads(known)) < COVERED_FRACTION
        is_outside = touches_inner_edge(boxes, region, bounds, _CUT_DISTANCE)
        boxes = np.concatenate([boxes[is_outside], cut_quads[is_new]])
    boxes = boxes[~find_truncated(boxes, bounds, 0)]
    if not len(boxes):
        return quads
    rboxes = convert_quads_to_rboxes(boxes)
    rboxes[:, 2:4] += 2 * np.multiply(_SEARCH_MARGINS, rboxes[:, 3:4])
    regions = (compute_bounding_region(quad, bounds) for quad in convert_rboxes_to_quads(rboxes))
    for surroundings in merge_nearby_regions(regions):
        extra = pipeline.detect_text(view, surroundings)
        extra = extra[~touches_inner_edge(extra, surroundings, bounds, _CUT_DISTANCE)]
        quads = np.concatenate([quads, extra[~(compute_overlaps(extra, quads) > MIN_OVERLAP).any(1)]])
    return quads
