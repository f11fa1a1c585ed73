"""Training examples from unlabeled photos."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from e2vts.runtime.detection.detector import MultiScaleDetector
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.geometry.quads import pad_quads
from e2vts.runtime.imaging.codec import read_image
from e2vts.runtime.imaging.transforms import resize_image
from e2vts.runtime.io.files import list_visible_files
from e2vts.runtime.io.media import is_image
from e2vts.runtime.recognition.preprocessing import rectify_crop, trim_and_invert_crop
from e2vts.runtime.recognition.recognizer import Recognizer
from e2vts.runtime.specs import UNKNOWN_CHARACTER, DetectorSpec, RecognizerSpec
from e2vts.runtime.text.normalization import normalize_text

from ..checkpoint import Checkpoint, load_checkpoint
from ..data.examples import Scene, WordImage
from ..inference import wrap_network
from ..pruning.nested_slices import extract_slice
from ..registry import DEFAULT_DETECTOR, resolve_model_path
from ..synthetic.vocabulary import load_vocabulary

logger = logging.getLogger("e2vts")

_MIN_CONFIDENCE = 0.8  # Of the first reading; empirical.
_MIN_LENGTH = 3  # characters; shorter readings are often of things that are not text
_MARGIN = 0.12  # box heights of context around each crop
_STRETCH = 1.3  # of the width, in the third view


def create_unlabeled_examples(
    paths: Sequence[Path], labeler: Checkpoint, student: Checkpoint
) -> list[Scene] | list[WordImage]:
    """Return the photos under `paths` as scenes for a detector, or as words that `labeler` reads in them."""
    photos: list[Path] = []
    for path in paths:
        images = list(filter(is_image, list_visible_files(path) if path.is_dir() else [path]))
        if not images:
            raise E2vtsError(f"--unlabelled {path}: holds no images")
        photos += images
    if not isinstance(student.spec, RecognizerSpec):
        logger.info("%d unlabelled photos will be model-labelled during training", len(photos))
        return [Scene(photo) for photo in photos]
    default = load_checkpoint(resolve_model_path(DEFAULT_DETECTOR))
    assert isinstance(default.spec, DetectorSpec) and isinstance(labeler.spec, RecognizerSpec)
    detector = MultiScaleDetector(wrap_network(extract_slice(default, max(default.slices))), default.spec)
    recognizer = Recognizer(wrap_network(labeler.network), labeler.spec)
    progress = tqdm(photos, "labelling", leave=False, disable=None)
    words = list(label_photos(progress, detector, recognizer, student.spec.alphabet))
    logger.info("found %d model-labelled words in %d unlabelled photos", len(words), len(photos))
    return words


def label_photos(
    photos: Iterable[Path], detector: MultiScaleDetector, recognizer: Recognizer, student_alphabet: str
) -> Iterator[WordImage]:
    """Yield the words that `recognizer` reads with confidence, and the same in three different views."""
    is_trusted = build_label_filter(recognizer.spec.alphabet, student_alphabet)
    for photo in photos:
        image = read_image(photo)
        for index, quad in enumerate(pad_quads(detector.detect(image), _MARGIN)):
            crop = rectify_crop(image, quad)
            text = _read_consistently(recognizer, crop)
            if text and is_trusted(text):
                yield WordImage(crop, text, title=f"{photo.stem}_{index}")


def _read_consistently(recognizer: Recognizer, crop: np.ndarray) -> str | None:
    reading = recognizer.read_crop(crop, retry=False)
    if reading.confidence < _MIN_CONFIDENCE or len(reading.text) < _MIN_LENGTH:
        return None
    views = trim_and_invert_crop(crop), resize_image(crop, round(_STRETCH * crop.shape[1]), crop.shape[0])
    is_consistent = all(recognizer.read_crop(view, retry=False).text == reading.text for view in views)
    return reading.text if is_consistent else None


def build_label_filter(teacher_alphabet: str, student_alphabet: str) -> Callable[[str], bool]:
    """Return a test of whether a teacher's reading can be the student's label.

    A teacher that lacks some of the student's letters, and cannot say so, reads Käse as Kase in every view.
    Its readings count only if they are known words that no word with those letters resembles.
    """
    if UNKNOWN_CHARACTER in teacher_alphabet or set(student_alphabet) <= set(teacher_alphabet):
        return lambda text: UNKNOWN_CHARACTER not in text
    vocabulary = load_vocabulary(student_alphabet)
    safe_words = set(vocabulary.ascii.words) - set(map(normalize_text, vocabulary.extended.words))
    return lambda text: normalize_text(text) in safe_words
