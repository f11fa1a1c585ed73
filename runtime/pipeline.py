"""Processing of one image or video frame: stages II and III, detection and recognition."""

import copy
import math
from collections.abc import Callable, Container, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from .backends import Model
from .detection.detector import MultiScaleDetector
from .filters.early_exit import compose_with_early_exit
from .filters.edge_gate import find_edge_region
from .geometry.lines import compute_line_quad
from .geometry.overlap import compute_intersection_areas
from .geometry.quads import compute_areas, make_empty_quads
from .geometry.regions import EMPTY_REGION, Region, intersect_regions
from .imaging.views import ImageView
from .options import Options
from .recognition.code_fragments import group_code_fragments
from .recognition.ctc import decode_greedy
from .recognition.orientation import BoxReading, OrientationResolver
from .recognition.recognizer import Recognizer, split_into_words
from .results import Reading, Word
from .specs import DetectorSpec, RecognizerSpec
from .stats import PipelineStats
from .text.normalization import is_fragment

T = TypeVar("T")
R = TypeVar("R")

_MIN_JOINED_CONFIDENCE = 0.5  # For the reading of a whole code to replace those of its fragments; empirical.
_MIN_GATED_FRACTION = 0.3  # Stage II reads the whole image, and costs more than it saves on a smaller part.


def create_detector(
    parts: Sequence[Model], spec: DetectorSpec, size: int, options: Options
) -> MultiScaleDetector:
    """Create a detector from one model, or from the head and tail of a split model."""
    threshold = options.exit_margin if options.early_exit else -math.inf
    return MultiScaleDetector(compose_with_early_exit(parts, threshold, spec.side_multiple), spec, size)


def create_recognizer(
    model: Model, spec: RecognizerSpec, options: Options, vocabulary: Container[str] | None = None
) -> Recognizer:
    """Create a recognizer that obeys `options.pattern` and `options.lexicon`, or else favors `vocabulary`."""
    if not options.patterns and not options.lexicon:
        return Recognizer(model, spec, vocabulary=vocabulary if options.word_prior else None)
    from .recognition.constrained_decoding import ConstrainedDecoder
    from .text.constraint import TextConstraint

    constraint = TextConstraint(options.patterns, options.lexicon, "".join(spec.entries), options.lines)
    return Recognizer(model, spec, ConstrainedDecoder(spec.entries, constraint))


class ImagePipeline:
    """Runs the detector and the recognizer, and records their work in `stats`."""

    def __init__(self, detector: MultiScaleDetector, recognizer: Recognizer, options: Options) -> None:
        self.detector = detector
        self.recognizer = recognizer
        self.options = options
        self.stats = PipelineStats()
        self._executor = ThreadPoolExecutor(options.threads) if (options.threads or 1) > 1 else None

    def create_video_pipeline(self, min_first_look: int = 0) -> "ImagePipeline":
        """Return a pipeline with a more sensitive detector, which shares everything else with this one."""
        pipeline = copy.copy(self)
        pipeline.detector = self.detector.create_sensitive_copy(min_first_look)
        return pipeline

    def detect_text(
        self,
        view: ImageView,
        region: Region | None = None,
        should_refine: Callable[[float], bool] | None = None,
    ) -> np.ndarray:
        """Return the quads (N, 4, 2) in `region` of `view`, which may cut some of them.

        `should_refine` is passed to `MultiScaleDetector.detect_region`.
        """
        region = region or view.bounds
        search_region = region
        if self.options.edge_gate and region.area > _MIN_GATED_FRACTION * view.bounds.area:
            with self.stats.measure_stage("edge gate", frames=1, pixels=view.bounds.area):
                search_region = intersect_regions(
                    region, find_edge_region(view, self.options) or EMPTY_REGION
                )
            if not search_region.area:
                self.stats.edge_rejection_count += 1
                return make_empty_quads()
        with self.stats.measure_stage("detect", pixels=search_region.area):
            quads = self.detector.detect_region(view, search_region, should_refine)
        if quads is None:
            self.stats.early_exit_count += 1
            return make_empty_quads()
        self.stats.detection_count += 1
        self.stats.count_work("detect", boxes=len(quads))
        return quads

    def extract_crops(self, view: ImageView, quads: np.ndarray) -> list[np.ndarray]:
        """Return a rectified BGR crop for each of `quads` (N, 4, 2)."""
        with self.stats.measure_stage("read"):
            crops = self.recognizer.extract_crops(view, quads)
        self.stats.count_work("read", crops=len(crops), pixels=sum(crop[..., 0].size for crop in crops))
        return crops

    def read_crops(self, crops: Sequence[np.ndarray], retry: bool = True) -> list[tuple[Reading, np.ndarray]]:
        """Return the reading and the probabilities (time steps, classes) of each upright crop."""
        if not crops:
            return []
        self.stats.recognized_box_count += len(crops)
        with self.stats.measure_stage("read"):
            return self.map_in_parallel(
                lambda crop: self.recognizer.read_with_probabilities(crop, retry), crops
            )

    def read_words(self, view: ImageView, quads: np.ndarray) -> list[Word]:
        """Return the words in `quads` (N, 4, 2) of a still image, in order and regardless of confidence.

        A word's text can be empty, and its corners start at its text's top left.
        """
        return [
            Word(word.reading.text, word.reading.confidence, word.quad, crop=word.crop)
            for word in self.read_boxes(view, quads, OrientationResolver(self.read_crops))
        ]

    def read_boxes(
        self,
        view: ImageView,
        quads: np.ndarray,
        resolver: OrientationResolver,
        max_search_count: int | None = None,
    ) -> list[BoxReading]:
        """Return a reading for each word in `quads` (N, 4, 2), which may be split or joined.

        `max_search_count` is passed to `resolver`.
        """
        boxes = resolver.read_boxes(quads, self.extract_crops(view, quads), max_search_count)
        if not self.recognizer.spec.reads_lines:
            boxes = self._join_code_fragments(view, boxes)
        return _remove_repeated_parts([word for box in boxes for word in split_into_words(box)])

    def _join_code_fragments(self, view: ImageView, boxes: list[BoxReading]) -> list[BoxReading]:
        """Replace the fragments of each code by a reading of the whole, if that is confident."""
        quads = np.array([box.quad for box in boxes])
        texts = [box.reading.text for box in boxes]
        if self.recognizer.constrained_decoder:  # A pattern leaves a fragment without a text.
            entries = self.recognizer.spec.entries
            texts = [box.reading.text or decode_greedy(box.probabilities, entries).text for box in boxes]
        replacements: dict[int, list[BoxReading]] = {}
        for group in group_code_fragments(quads, texts, self.recognizer.spec.reads_spaces):
            quad = compute_line_quad(quads[group])
            (crop,) = self.extract_crops(view, quad[None])
            whole = BoxReading(quad, crop, *self.read_crops([crop], retry=False)[0], is_regrouped=True)
            if whole.confidence >= _MIN_JOINED_CONFIDENCE and len(whole.reading.spans) < len(group):
                replacements |= {index: [whole] if index == group[0] else [] for index in group}
        return [box for index, original in enumerate(boxes) for box in replacements.get(index, [original])]

    def map_in_parallel(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Map over `items` on `options.threads` threads; a crop is too small for intra-op parallelism."""
        return list((self._executor.map if self._executor else map)(function, items))


def _remove_repeated_parts(words: list[BoxReading]) -> list[BoxReading]:
    """Drop each word that was split from a box and only repeats a part of an overlapping word."""
    quads = np.array([word.quad for word in words])

    def is_repeated(part: BoxReading) -> bool:
        (areas,) = compute_intersection_areas(part.quad[None], quads)
        return any(
            is_fragment(part.reading.text, words[index].reading.text)
            for index in np.flatnonzero(areas > compute_areas(part.quad) / 2)
        )

    return [word for word in words if not (word.is_regrouped and is_repeated(word))]
