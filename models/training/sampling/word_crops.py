"""Crops for recognizers, from real and synthetic words."""

import logging
import unicodedata

import cv2
import numpy as np

from e2vts.runtime.geometry.quads import compute_heights, pad_quads
from e2vts.runtime.imaging.transforms import resize_image
from e2vts.runtime.recognition.preprocessing import rectify_crop
from e2vts.runtime.text.normalization import has_digit

from ...data.alphabets import convert_to_alphabet
from ...data.dataset import Dataset
from ...data.word_crops import WordCrop, iter_word_crops
from ...synthetic.augmentation import apply_camera_degradation, jitter_colors
from ...synthetic.generator import TRAINING_SEVERITIES, SyntheticDataGenerator
from ...synthetic.rng import RandomGenerator
from ...synthetic.words import jitter_quad
from .weighted_sampler import WeightedSampler

_MAX_REAL_FRACTION = 0.22
"""Of the crops, given at least 10,000 real words; empirical."""
_UPSIDE_DOWN_WORD_PROBABILITY = 0.02
"""Of a crop without digits being rotated by 180 degrees and labeled as empty; empirical."""
_UPSIDE_DOWN_NUMBER_PROBABILITY = 0.08
"""The same for a crop with digits, several of which look like other characters when rotated."""
_ROTATABLE_CHARACTERS = set("0689HINOSXZMWbdlnopqsuxz-/:+=%#()")
"""A string of only these is still valid text when upside down."""

_SIDEWAYS_PROBABILITY = 0.08
"""Of a crop of two or three characters being rotated by 90 degrees and labeled as empty; empirical."""

_NO_TEXT_PROBABILITY = 0.02
"""Of a crop without text; empirical."""


def _remove_missing_punctuation(word_crop: WordCrop, alphabet: str) -> WordCrop:
    """Return `word_crop` without the punctuation that `alphabet` lacks, which a recognizer should skip."""
    text = "".join(
        character
        for character in word_crop.text
        if not unicodedata.category(character).startswith("P") or convert_to_alphabet(character, alphabet)
    )
    return word_crop._replace(text=text or word_crop.text)


def _filter_by_alphabet(word_crops: list[WordCrop], alphabet: str) -> list[WordCrop]:
    if rejected := [
        word_crop.text for word_crop in word_crops if not convert_to_alphabet(word_crop.text, alphabet)
    ]:
        logging.getLogger("e2vts").warning(
            "leaving out %d of %d words, such as %r, which the alphabet cannot spell",
            len(rejected),
            len(word_crops),
            rejected[0],
        )
    return [word_crop for word_crop in word_crops if convert_to_alphabet(word_crop.text, alphabet)]


class WordCropSampler:
    """Samples augmented crops of the words in `dataset` and of synthetic words."""

    def __init__(self, alphabet: str, dataset: Dataset, generator: SyntheticDataGenerator) -> None:
        self.alphabet = alphabet
        self.generator = generator
        word_crops = [_remove_missing_punctuation(crop, alphabet) for crop in iter_word_crops(dataset)]
        word_crops = _filter_by_alphabet(word_crops, alphabet)
        self.real = WeightedSampler(word_crops, [word_crop.directory for word_crop in word_crops])

    def sample_crop(self, rng: RandomGenerator) -> tuple[np.ndarray, str | None]:
        """Return a BGR crop and its text, or None as the text if the alphabet cannot represent it.

        Rotated and text-free crops have the empty text, which makes the runtime try another orientation.
        """
        if rng.bernoulli(_NO_TEXT_PROBABILITY):
            return self.generator.words.render_non_text(rng), ""
        if rng.bernoulli(self.real.compute_batch_fraction(_MAX_REAL_FRACTION, 10_000)):
            crop, text = self._sample_real_crop(rng)
        else:
            word = self.generator.words.render_word(rng, severity=rng.choice(TRAINING_SEVERITIES))
            crop = word.load_image()
            text = word.text
        probability = _UPSIDE_DOWN_NUMBER_PROBABILITY if has_digit(text) else _UPSIDE_DOWN_WORD_PROBABILITY
        if len(text) > 1 and rng.bernoulli(probability) and not _ROTATABLE_CHARACTERS.issuperset(text):
            return cv2.rotate(crop, cv2.ROTATE_180), ""
        if 1 < len(text) < 4 and text.isalnum() and rng.bernoulli(_SIDEWAYS_PROBABILITY):
            return cv2.rotate(crop, rng.choice((cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_90_COUNTERCLOCKWISE))), ""
        return crop, convert_to_alphabet(text, self.alphabet)

    def _sample_real_crop(self, rng: RandomGenerator) -> tuple[np.ndarray, str]:
        word_crop = self.real.sample(rng)
        quad = pad_quads(word_crop.quad, 0) if rng.bernoulli(0.6) else word_crop.quad
        height = float(compute_heights(quad))
        if rng.bernoulli(0.85):
            quad = jitter_quad(rng, pad_quads(quad, -0.03) if height > 20 else quad, height)
            quad[:2] += (quad[1] - quad[0]) / np.hypot(*(quad[1] - quad[0])) * rng.gauss(0, 0.06) * height
        crop = rectify_crop(word_crop.image, quad)
        width, height = crop.shape[1] * rng.log_uniform(0.7, 1.25), crop.shape[0]
        scale = min(1, rng.log_uniform(11, 32) / height) if rng.bernoulli(0.35) else 1
        crop = resize_image(crop, max(2, round(width * scale)), max(2, round(height * scale)))
        return apply_camera_degradation(
            rng, jitter_colors(rng, crop), 0.55 * crop.shape[0], severity=0.6
        ), word_crop.text
