"""Words with their surrounding pixels, from labeled scenes and from word images."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from e2vts.runtime.geometry.quads import (
    VERTICAL_TEXT_RATIO,
    compute_heights,
    compute_widths,
    make_axis_aligned_quad,
    pad_quads,
)
from e2vts.runtime.imaging.transforms import downscale_image
from e2vts.runtime.recognition.preprocessing import rectify_crop

from .dataset import Dataset
from .examples import IGNORED, UNTRANSCRIBED, Scene, WordImage

_MAX_TEXT_HEIGHT = 56
"""Larger words are downscaled to this many pixels, which bounds their memory."""
_CONTEXT_MARGIN = 0.7
"""Kept around a word for augmentation, as a fraction of its height."""


class WordCrop(NamedTuple):
    """A BGR `image` around one word, the word's `quad` (4, 2) in it, and its source `directory`."""

    image: np.ndarray
    quad: np.ndarray
    text: str
    directory: Path | None

    def to_word_image(self) -> WordImage:
        return WordImage(rectify_crop(self.image, self.quad), self.text)


def iter_word_crops(dataset: Dataset) -> Iterator[WordCrop]:
    """Yield the labeled words of `dataset`, except ignored, vertical and tiny words in scenes."""
    for word in dataset.words:
        image = word.load_image()
        yield _create_word_crop(word, image, make_axis_aligned_quad(0, 0, *image.shape[1::-1]), word.text)
    for scene in dataset.scenes:
        if scene.is_scored.any():
            yield from _iter_scene_words(scene)


def _iter_scene_words(scene: Scene) -> Iterator[WordCrop]:
    image = scene.load_image()
    for quad, text in zip(scene.quads, scene.texts, strict=True):
        padded = pad_quads(quad, _CONTEXT_MARGIN)
        low, high = np.maximum(padded.min(0), 0).astype(int), np.maximum(padded.max(0), 0).astype(int)
        window = image[low[1] : high[1], low[0] : high[0]]
        # Labels do not say in which direction a vertical word is read.
        is_vertical = len(text) > 2 and compute_heights(quad) > VERTICAL_TEXT_RATIO * compute_widths(quad)
        if (
            text not in (IGNORED, UNTRANSCRIBED)
            and not is_vertical
            and min(window.shape[:2]) > 3
            and compute_heights(quad) > 3
        ):
            yield _create_word_crop(scene, window.copy(), quad - low.astype(np.float32), text)


def _create_word_crop(example: Scene | WordImage, image: np.ndarray, quad: np.ndarray, text: str) -> WordCrop:
    downscaled = downscale_image(image, _MAX_TEXT_HEIGHT / float(compute_heights(quad)))
    factors = np.divide(downscaled.shape[1::-1], image.shape[1::-1], dtype=np.float32)
    return WordCrop(downscaled, quad * factors, text, example.directory)
