"""Multi-scale text detection, at little more than the cost of one low-resolution pass.

The first pass runs on a downscaled image. Regions with flagged small text or dense print get further
passes at higher scales, and very large text adds one pass at a lower scale.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from ..backends import DetectorModel, Tensors
from ..geometry.overlap import apply_nms
from ..geometry.quads import compute_heights, make_empty_quads
from ..geometry.regions import Region, contains_centers, touches_inner_edge
from ..imaging.views import ArrayImage, ImageView
from ..specs import DetectorSpec
from .dense_text import CELL_SIZE, mark_dense_text
from .postprocessing import DECODERS, decode_east_with_doubtful_words
from .thin_lines import mark_thin_lines
from .tiling import find_flagged_regions, split_into_tiles

DEFAULT_SIZE = 1920
"""Limit, in pixels, on the image's long side at the highest scale: full HD."""
SMALL_TEXT_HEIGHT = 13.0
"""Height in network input pixels below which a detector is trained to flag text in its `small` map."""
_DB_VIDEO_FIRST_LOOK = 640  # Pixels; a quarter of the work at PP-OCR's 1280.


@dataclass(frozen=True)
class MultiScaleConfig:
    """Settings of the scale search. Heights are in network input pixels, and all values are empirical."""

    max_upscale: float = 1.5
    """Highest scale, in network input pixels per image pixel."""
    small_text_threshold: float = 0.15
    """Value of the `small` map above which a cell is detected again at a higher scale."""
    min_scale_step: float = 1.25
    """A further pass runs only if the highest scale exceeds the last one by this factor."""
    large_text_height: float = 72.0
    """Text taller than this adds a pass at `large_text_scale` times the first scale."""
    large_text_scale: float = 0.4
    optimal_heights: tuple[float, float] = (16.0, 56.0)
    """The range of text heights that the network localizes best."""
    height_penalty: float = 0.5
    """Priority subtracted per unit of |log(height / nearest optimal height)|."""
    edge_distance: float = 3
    """A quad this close to a tile's inner edge may be truncated, and loses 1 of priority."""
    overlap_threshold: float = 0.5
    """For non-maximum suppression between scales, as a fraction of the smaller quad's area."""
    max_stretch: float = 0.06
    """Relative change of a side's length that is accepted in place of padding."""
    min_input_side: int = 128
    """A smaller region is extended: with its border in every cell's receptive field, a word scores lower."""
    min_first_side: int = 192
    """A small region's first pass has this long side, up to its native scale, which costs little."""
    target_range: float = 200
    """Gray levels to which the range of a low-contrast input is stretched."""
    max_contrast_gain: float = 3.0


class ScaleDetections(NamedTuple):
    """The result of one pass."""

    quads: np.ndarray
    """(N, 4, 2), in image pixels."""
    priorities: np.ndarray
    """(N,), for non-maximum suppression."""
    is_small: np.ndarray
    """(N,): whether the height at this scale is below `SMALL_TEXT_HEIGHT`."""
    small_text_regions: list[Region]
    """Regions that need a higher scale."""


class MultiScaleDetector:
    """Runs `model` at the scales that an image needs. `size` limits its long side at the highest scale."""

    def __init__(
        self,
        model: DetectorModel,
        spec: DetectorSpec,
        size: int = DEFAULT_SIZE,
        config: MultiScaleConfig | None = None,
    ) -> None:
        self.model = model
        self.spec = spec
        self.size = size
        self.config = config or MultiScaleConfig()
        self._decode_maps = DECODERS[spec.decoder]
        self._refines_thin_lines = False

    def create_sensitive_copy(self, min_first_look: int = 0) -> "MultiScaleDetector":
        """Return a detector that also keeps doubtful words, for video, where readings expose false boxes.

        `min_first_look` raises the long side of its first pass, in pixels. A DB model starts at a lower
        scale than in an image, and gets a higher one where its lines are thin.
        """
        is_db = self.spec.decoder == "db"
        first_look = min(self.spec.first_look, _DB_VIDEO_FIRST_LOOK) if is_db else self.spec.first_look
        spec = replace(self.spec, first_look=max(first_look, min_first_look))
        detector = MultiScaleDetector(self.model, spec, self.size, self.config)
        detector._refines_thin_lines = is_db
        if self.spec.decoder == "east":  # The other decoders' thresholds are already as low.
            detector._decode_maps = decode_east_with_doubtful_words
        return detector

    def detect(self, image: np.ndarray) -> np.ndarray:
        """Return the float32 quads (N, 4, 2) of the words in a BGR `image`."""
        quads = self.detect_region(ArrayImage(image))
        return make_empty_quads() if quads is None else quads

    def detect_region(
        self,
        view: ImageView,
        region: Region | None = None,
        should_refine: Callable[[float], bool] | None = None,
    ) -> np.ndarray | None:
        """Return the float32 quads (N, 4, 2) in `region`, in the pixels of `view`.

        Returns None if the first pass exits early. The searched area can be slightly larger than `region`.
        `should_refine` receives the input pixel count of each further scale, and can end the search.
        """
        config = self.config
        long_side = max(view.width, view.height)
        max_scale = min(self.size / long_side, config.max_upscale)
        # An elongated image gets as many pixels as one with an aspect ratio of 2.
        elongation = max(1.0, (long_side / min(view.width, view.height) / 2) ** 0.5)
        region = region or view.bounds
        region_scale = config.min_first_side / max(region.width, region.height, 1)
        scale = min(max_scale, 1.0, max(self.spec.first_look * elongation / long_side, region_scale))
        first_pass = self._detect_at_scale(view, region, scale)
        if first_pass is None:
            return None
        passes = [first_pass]
        if compute_heights(first_pass.quads).max(initial=0) * scale > config.large_text_height:
            passes += self._detect_in_regions(view, [view.bounds], scale * config.large_text_scale)
        regions = first_pass.small_text_regions
        while regions and max_scale > config.min_scale_step * scale:
            scale = min(max_scale, 2 * scale)
            tiles = [tile for flagged in regions for tile in split_into_tiles(flagged, scale)]
            if should_refine and not should_refine(sum(tile.area for tile in tiles) * scale**2):
                break
            tile_passes = self._detect_in_regions(view, tiles, scale)
            passes = [_remove_small_words(detections, tiles) for detections in passes] + tile_passes
            regions = [flagged for detections in tile_passes for flagged in detections.small_text_regions]
        quads = np.concatenate([detections.quads for detections in passes])
        priorities = np.concatenate([detections.priorities for detections in passes])
        return quads[apply_nms(quads, priorities, config.overlap_threshold)].astype(np.float32)

    def _detect_in_regions(
        self, view: ImageView, regions: list[Region], scale: float
    ) -> list[ScaleDetections]:
        passes = (self._detect_at_scale(view, region, scale) for region in regions)
        return [detections for detections in passes if detections is not None]

    def _detect_at_scale(self, view: ImageView, region: Region, scale: float) -> ScaleDetections | None:
        config = self.config
        region, size = self._align_region(view, region, scale)
        pixels = self._normalize_contrast(view.crop_and_resize(region, *size))
        right_padding, bottom_padding = (-side % self.spec.side_multiple for side in size)
        if right_padding or bottom_padding:
            pixels = cv2.copyMakeBorder(pixels, 0, bottom_padding, 0, right_padding, cv2.BORDER_REPLICATE)
        maps = self.model({"image": np.ascontiguousarray(pixels[None])})
        small_text_regions = self._find_small_text(pixels, maps, region, size, view.bounds)
        if maps is None:
            if not small_text_regions:
                return None
            return ScaleDetections(make_empty_quads(), np.zeros(0), np.zeros(0, bool), small_text_regions)
        quads, scores = self._decode_maps(maps, (pixels.shape[1], pixels.shape[0]), self.spec)
        is_inside = (quads.mean(1) < size).all(1)
        quads, scores = quads[is_inside], scores[is_inside]
        heights = compute_heights(quads)
        height_errors = np.abs(np.log(heights / heights.clip(*config.optimal_heights)))
        pixel_size = np.array([region.width, region.height]) / size
        quads = quads * pixel_size + (region.left, region.top)
        is_truncated = touches_inner_edge(quads, region, view.bounds, config.edge_distance / scale)
        priorities = scores - config.height_penalty * height_errors - is_truncated
        return ScaleDetections(quads, priorities, heights < SMALL_TEXT_HEIGHT, small_text_regions)

    def _find_small_text(
        self, pixels: np.ndarray, maps: Tensors | None, region: Region, size: tuple[int, int], bounds: Region
    ) -> list[Region]:
        """Return the regions that need a higher scale. `pixels` is `region`, resized to `size` and padded."""
        is_small = None
        if maps is not None and "small" in maps:
            is_small = maps["small"][0, 0] > self.config.small_text_threshold
        elif maps is not None and self._refines_thin_lines:
            is_small = mark_thin_lines(maps["score"][0, 0])
        elif self.spec.decoder != "east" and not self._refines_thin_lines:
            return []  # Such a detector finds only large text, or its first pass has a high resolution.
        flags = mark_dense_text(pixels)
        stride = CELL_SIZE
        if is_small is not None:
            stride = pixels.shape[1] // is_small.shape[1]
            flags = is_small | flags.repeat(CELL_SIZE // stride, 0).repeat(CELL_SIZE // stride, 1)
        cell_size = stride * np.array([region.width, region.height]) / size
        return find_flagged_regions(flags, cell_size, region, bounds)

    def _normalize_contrast(self, pixels: np.ndarray) -> np.ndarray:
        """Widen the range of a dim or hazy image, which would otherwise use few int8 levels."""
        low, high = cv2.minMaxLoc(pixels.reshape(len(pixels), -1))[:2]
        gain = min(self.config.max_contrast_gain, self.config.target_range / (high - low + 1))
        return cv2.addWeighted(pixels, gain, pixels, 0, 128 - gain * (low + high) / 2) if gain > 1 else pixels

    def _align_region(self, view: ImageView, region: Region, scale: float) -> tuple[Region, tuple[int, int]]:
        """Return a region that contains `region`, and the (width, height) to resize it to.

        To reach a multiple of `spec.side_multiple`, a side is extended or slightly stretched where possible.
        """
        left, right, width = self._align_interval(region.left, region.right, view.width, scale)
        top, bottom, height = self._align_interval(region.top, region.bottom, view.height, scale)
        return Region(left, top, right, bottom), (width, height)

    def _align_interval(self, start: int, end: int, limit: int, scale: float) -> tuple[int, int, int]:
        """Return the new start and end within 0 to `limit`, and the length to resize them to."""
        multiple = self.spec.side_multiple
        max_stretch = self.config.max_stretch
        scaled_length = max((end - start) * scale, min(self.config.min_input_side, limit * scale))
        aligned_length = multiple * max(1, int(np.ceil(scaled_length * (1 - max_stretch / 2) / multiple)))
        length = min(limit, max(end - start, round(aligned_length / scale)))
        start = int(np.clip((start + end - length) // 2, 0, limit - length))
        is_aligned = aligned_length < length * scale * (1 + max_stretch)
        return start, start + length, aligned_length if is_aligned else max(1, round(length * scale))


def _remove_small_words(detections: ScaleDetections, tiles: list[Region]) -> ScaleDetections:
    """Remove the small words inside `tiles`, which a pass at a higher scale supersedes."""
    is_covered = np.any([contains_centers(detections.quads, tile) for tile in tiles], axis=0)
    is_kept = ~(detections.is_small & is_covered)
    return detections._replace(
        quads=detections.quads[is_kept],
        priorities=detections.priorities[is_kept],
        is_small=detections.is_small[is_kept],
    )
