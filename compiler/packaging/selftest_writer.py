"""Writing the samples of a bundle's self-test, and the words that the bundle reads in them."""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from e2vts.models.synthetic.corridor import Corridor, write_flight
from e2vts.runtime.bundle.selftest import ANSWERS_FILE, SAMPLES_DIRECTORY, read_samples
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.imaging.codec import write_image
from e2vts.runtime.imaging.transforms import resize_image
from e2vts.runtime.spotter import Spotter

from ..pipeline.model import Task
from ..pipeline.results import CompilationResult

logger = logging.getLogger("e2vts")

_SAMPLE_SIZE = (640, 352)  # Width and height in pixels. Small, because an emulator reads the samples too.
_WORD_HEIGHT = 40  # Pixels: within the range that the detectors localize best.
_WORD_MARGIN = 24  # Pixels on each side, so that four rows of two words fill a sample.


def write_samples(bundle_directory: Path) -> None:
    """Write the self-test's inputs: an image, and a clip that exercises the decoder and the filters."""
    directory = bundle_directory / SAMPLES_DIRECTORY
    directory.mkdir()
    frame, _ = next(Corridor(seed=3).render_flight(1, 960, 540, frame_rate=1))
    write_image(directory / "corridor.jpg", frame[94:446, 160:800])
    write_flight(directory / "flight.mp4", 0.6, *_SAMPLE_SIZE, frame_rate=10, seed=1)


def record_answers(
    bundle_directory: Path, results: Mapping[Task, CompilationResult], require_words: bool
) -> None:
    """Read the samples with the bundle, and store the records as the self-test's expected answers.

    If no word is read, as by a model for another script, validation images are added as samples. If there
    is still none, the self-test could never pass: that raises `E2vtsError` if `require_words`.
    """
    spotter = Spotter(bundle_directory, threads=1)
    records = read_samples(spotter)
    if not records:
        directory = bundle_directory / SAMPLES_DIRECTORY
        write_image(directory / "words.png", _tile_words(results["recognizer"].example_images))
        write_image(directory / "scene.jpg", results["detector"].example_images[0])
        records = read_samples(spotter)
    if not records:
        message = "the detector and the recognizer together read no word in the self-test's samples"
        if require_words:
            raise E2vtsError(f"{message}; check that the recognizer suits the boxes of this --detector")
        logger.warning("%s, so `selftest` will fail", message)
    (bundle_directory / ANSWERS_FILE).write_text(json.dumps(records, indent=1))


def _tile_words(crops: Sequence[np.ndarray]) -> np.ndarray:
    """Return an image of `_SAMPLE_SIZE` with eight of the BGR `crops`, each on its own border color."""
    cell_width = _SAMPLE_SIZE[0] // 2
    cells = []
    for index in range(8):
        crop = crops[index % len(crops)]
        width = min(cell_width - 2 * _WORD_MARGIN, max(1, _WORD_HEIGHT * crop.shape[1] // len(crop)))
        crop = resize_image(crop, width, _WORD_HEIGHT)
        color = np.median(np.concatenate([crop[0], crop[-1]]), axis=0).tolist()
        margins = _WORD_MARGIN, _WORD_MARGIN, _WORD_MARGIN, cell_width - _WORD_MARGIN - width
        cells.append(cv2.copyMakeBorder(crop, *margins, cv2.BORDER_CONSTANT, value=color))
    return np.hstack([np.vstack(cells[:4]), np.vstack(cells[4:])])
