"""The runtime's public facade."""

import ctypes
import dataclasses
import os
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .bundle.loader import Bundle
from .cost.counting import count_inferences
from .errors import E2vtsError
from .geometry.lines import sort_in_reading_order
from .geometry.validation import validate_quads
from .imaging.transforms import convert_to_bgr
from .imaging.viewport import apply_viewport, rotate_view, translate_to_source
from .imaging.views import ArrayImage, ImageView
from .options import Options
from .pipeline import ImagePipeline, create_detector, create_recognizer
from .results import Reading, Word
from .specs import UNKNOWN_CHARACTER
from .stats import PipelineStats
from .text.sanitization import redact_url

if TYPE_CHECKING:
    from .video.pipeline import FrameObserver
    from .video.stream import FrameStream

_HEAP_TRIM_INTERVAL = 16  # Images; amortizes the page faults that follow a trim.


def _trim_heap() -> None:
    """Release free heap pages, which glibc retains when images of mixed sizes fragment the heap."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


class Spotter:
    """Reads text with a bundle's models. Keyword arguments are the fields of `Options`.

    Images are uint8 BGR arrays, (height, width, 3). Grayscale, BGRA and uint16 are converted. Every
    method raises `E2vtsError` for an invalid argument.
    """

    def __init__(self, bundle: str | Path, threads: int | None = None, **options: Any) -> None:
        self.bundle = Bundle(_validate_path("bundle", bundle, "the path of a directory"))
        manifest = self.bundle.manifest
        if threads is None:
            threads = min(manifest.target.threads, os.cpu_count() or 1)
        if options.get("memory_mb") is None:
            options["memory_mb"] = manifest.target.memory_mb
        self.options = Options.from_keywords(options | {"threads": threads})
        self.bundle.load_kernels()
        detector_parts = self.bundle.load_models("detector", self.options.threads or 1)
        size = self.options.size or manifest.size
        detector = create_detector(detector_parts, manifest.detector_spec, size, self.options)
        (recognizer_model,) = self.bundle.load_models("recognizer", 1)
        recognizer = create_recognizer(
            recognizer_model, manifest.recognizer_spec, self.options, self.bundle.load_vocabulary()
        )
        self._pipeline = ImagePipeline(detector, recognizer, self.options)
        detector.model = count_inferences(detector.model, "detector", self.stats)
        recognizer.model = count_inferences(recognizer.model, "recognizer", self.stats)

    @property
    def stats(self) -> PipelineStats:
        """The frame counters and each stage's CPU time."""
        return self._pipeline.stats

    def detect(self, image: np.ndarray) -> np.ndarray:
        """Return the words' quads, float32 (N, 4, 2), in the pixels of the upright image."""
        quads = self._pipeline.detect_text(apply_viewport(ArrayImage(image), self.options))
        return translate_to_source(quads, self.options)

    def read(self, crops: Iterable[np.ndarray]) -> list[Reading]:
        """Return one reading for each upright crop of a word. `rotate` and `roi` do not apply."""
        if isinstance(crops, np.ndarray) and crops.ndim < 4 and crops.dtype != object and len(crops.flat):
            raise E2vtsError(f"crops must be a list of images, not one array of shape {crops.shape}")
        if not isinstance(crops, Iterable):
            raise E2vtsError(f"crops must be a list of images, not {type(crops).__name__}")
        return self._pipeline.map_in_parallel(self._read_crop, [convert_to_bgr(crop) for crop in crops])

    def spot(self, image: np.ndarray, quads: ArrayLike | None = None) -> list[Word]:
        """Return the words of `image` in reading order.

        Given `quads` (N, 4, 2), clockwise in the pixels of the upright image, only those are read.
        """
        return self.spot_view(ArrayImage(image), quads)

    def spot_view(
        self, view: ImageView, quads: ArrayLike | None = None, source: str | None = None
    ) -> list[Word]:
        """Do as `spot` for an `ImageView`. `source` names it in the results."""
        upright = rotate_view(view, self.options.rotate)
        if quads is None:
            quads = self._pipeline.detect_text(apply_viewport(view, self.options))
            quads = translate_to_source(quads, self.options)
        else:
            quads = validate_quads(quads, upright.bounds)
        self.stats.frame_count += 1
        if self.stats.frame_count % _HEAP_TRIM_INTERVAL == 0:
            _trim_heap()
        words = [
            word
            for word in self._pipeline.read_words(upright, quads)
            if word.text
            and UNKNOWN_CHARACTER not in word.text
            and word.confidence >= self.options.min_confidence
        ]
        return list(self._finalize_words(sort_in_reading_order(words, self.options.lines), source))

    def spot_video(
        self,
        source: str | Path,
        *,
        stop: threading.Event | None = None,
        observer: "FrameObserver | None" = None,
    ) -> Iterator[Word]:
        """Yield one word for each track, as tracks end. A live source runs until `stop` is set.

        `source` is a file, a URL, a V4L2 device, `camera:` or `-` for standard input. A damaged
        file raises `DamagedVideoError` after the words that could be read.
        """
        from .video.pipeline import spot_frames
        from .video.sources.factory import open_source

        location = _validate_path("source", source, "a path or a URL, such as '/dev/video0'")
        if stop is not None and not hasattr(stop, "is_set"):
            raise E2vtsError(f"stop must be a threading.Event, not {type(stop).__name__}")
        frame_source = open_source(location, self.options, stop or threading.Event())
        return self._finalize_words(spot_frames(frame_source, self._pipeline, observer), redact_url(location))

    def open_stream(self, *, early_records: bool = True) -> "FrameStream":
        """Return a stream to which the caller pushes frames, for the same tracking as in `spot_video`.

        With `early_records`, a word that stays in view is returned after two seconds, and again with its
        true `end` when it leaves, under the same `track`. Otherwise it is returned only then.
        """
        from .video.stream import FrameStream

        if not isinstance(early_records, bool):
            raise E2vtsError(f"early_records must be True or False, not {early_records!r}")
        return FrameStream(self._pipeline, early_records, lambda words: self._finalize_words(words, None))

    def _read_crop(self, crop: np.ndarray) -> Reading:
        recognizer = self._pipeline.recognizer
        reading = recognizer.read_crop(crop)
        decoder = recognizer.constrained_decoder
        return reading if decoder is None else decoder.select_reading(reading)

    def _finalize_words(self, words: Iterable[Word], source: str | None) -> Iterator[Word]:
        """Name each word's source and pattern, and reduce each line to its matches."""
        decoder = self._pipeline.recognizer.constrained_decoder
        for word in words:
            for match in [word] if decoder is None else decoder.select_words(word):
                if decoder is None or match.confidence >= self.options.min_confidence:
                    yield dataclasses.replace(match, source=source)


def _validate_path(name: str, value: Any, description: str) -> str:
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(path, str) or "\0" in path:
        raise E2vtsError(f"{name} must be {description}, not {type(value).__name__}")
    return path
