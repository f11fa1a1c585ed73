"""Recognizing crops, with a retry for low confidence."""

import math
from collections.abc import Container
from typing import TYPE_CHECKING

import numpy as np

from ..backends import Model
from ..geometry.quads import compute_heights, convert_quads_to_rboxes, convert_rboxes_to_quads, pad_quads
from ..geometry.regions import compute_bounding_region
from ..imaging.transforms import resize_image
from ..imaging.views import ImageView
from ..results import Reading, Span
from ..specs import UNKNOWN_CHARACTER, RecognizerSpec
from ..text.normalization import has_digit
from .ctc import compute_softmax, decode_greedy, refine_reading
from .homoglyphs import favor_zeros
from .orientation import BoxReading
from .preprocessing import (
    MAX_CROP_HEIGHT,
    compute_input_width,
    preprocess_crop,
    rectify_crop,
    trim_and_invert_crop,
)
from .word_prior import apply_word_prior

if TYPE_CHECKING:
    from .constrained_decoding import ConstrainedDecoder

_RETRY_THRESHOLD = 0.6  # Confidence below which an augmented crop is read too; empirical.
_RETRY_STRETCH = 1.5  # Of that crop's width, which gives condensed letters more time steps; empirical.
_FULL_MARGIN_ASPECT = 2.0  # A shorter box gets less of `end_margin`, in proportion; empirical.


class Recognizer:
    """Reads crops with `model`. A `constrained_decoder` restricts its texts; a `vocabulary` favors some."""

    def __init__(
        self,
        model: Model,
        spec: RecognizerSpec,
        constrained_decoder: "ConstrainedDecoder | None" = None,
        vocabulary: Container[str] | None = None,
    ) -> None:
        self.model = model
        self.spec = spec
        self.constrained_decoder = constrained_decoder
        self.vocabulary = vocabulary

    def read_crop(self, crop: np.ndarray, retry: bool = True) -> Reading:
        """Read an upright uint8 BGR `crop`.

        With `retry`, a low-confidence crop is also read augmented, and the higher confidence wins.
        """
        return self.read_with_probabilities(crop, retry)[0]

    def read_with_probabilities(self, crop: np.ndarray, retry: bool) -> tuple[Reading, np.ndarray]:
        """Like `read_crop`, and also return the probabilities (time steps, classes) of the reading."""
        probabilities, reading = self._run_inference(crop)
        # A line recognizer nearly always has a low-confidence word, and costs too much to run twice.
        # A word of another script would only get a second chance to pass for Latin.
        is_doubtful = reading.confidence < _RETRY_THRESHOLD and bool(reading.text.strip(UNKNOWN_CHARACTER))
        if retry and is_doubtful and not self.spec.reads_lines:
            stretched = resize_image(crop, round(_RETRY_STRETCH * crop.shape[1]), len(crop))
            retry_probabilities, retry_reading = self._run_inference(trim_and_invert_crop(stretched))
            if retry_reading.confidence > reading.confidence:
                probabilities, reading = retry_probabilities, retry_reading
        if self.constrained_decoder is None:
            return reading, probabilities
        return self.constrained_decoder.decode(probabilities, reading), probabilities

    def extract_crops(self, view: ImageView, quads: np.ndarray) -> list[np.ndarray]:
        """Return a rectified BGR crop for each of `quads` (N, 4, 2), with the margins of `spec` added."""
        rboxes = convert_quads_to_rboxes(quads)
        widths, heights = rboxes[:, 2], rboxes[:, 3]
        rboxes[:, 2] += 2 * self.spec.end_margin * np.minimum(heights, widths / _FULL_MARGIN_ASPECT)
        quads = pad_quads(convert_rboxes_to_quads(rboxes), self.spec.margin)
        return [_extract_crop(view, *box) for box in zip(quads, compute_heights(quads).tolist(), strict=True)]

    def _run_inference(self, crop: np.ndarray) -> tuple[np.ndarray, Reading]:
        """Return the probabilities (time steps, classes) of `crop`, and their decoding."""
        # The batch size is 1, since the LSTMs' dynamic quantization scale would couple a batch's crops.
        pixels = preprocess_crop(crop, self.spec)
        scores = self.model({"image": pixels[None]})["logits"][0]
        probabilities = scores if self.spec.probabilities else compute_softmax(scores)
        unpadded_fraction = compute_input_width(crop.shape[1] / crop.shape[0], self.spec) / pixels.shape[-1]
        probabilities = probabilities[: int(np.ceil(unpadded_fraction * len(probabilities))) + 1]
        reading = decode_greedy(probabilities, self.spec.entries)
        if (adjusted := favor_zeros(reading.text, probabilities, self.spec.alphabet)) is not None:
            return adjusted, decode_greedy(adjusted, self.spec.entries)
        if has_digit(reading.text) and not reading.spans:
            reading = refine_reading(reading, probabilities, self.spec.entries)
        if self.vocabulary is not None:
            reading = apply_word_prior(reading, probabilities, self.spec.entries, self.vocabulary)
        return probabilities, reading


def _extract_crop(view: ImageView, quad: np.ndarray, quad_height: float) -> np.ndarray:
    region = compute_bounding_region(quad, view.bounds)
    if not region.area:
        return np.zeros((1, 1, 3), np.uint8)
    scale = min(1, MAX_CROP_HEIGHT / quad_height)
    width, height = math.ceil(region.width * scale), math.ceil(region.height * scale)
    local_quad = (quad - (region.left, region.top)) * (width / region.width, height / region.height)
    return rectify_crop(view.crop_and_resize(region, width, height), local_quad)


def split_into_words(box: BoxReading) -> list[BoxReading]:
    """Return the words of `box`: itself, unless the recognizer has read spaces."""
    return [_extract_word(span, box) for span in box.reading.spans] or [box]


def _extract_word(span: Span, box: BoxReading) -> BoxReading:
    fractions = np.array([span.start, span.end, span.end, span.start], np.float32)[:, None]
    starts, ends = box.quad[[0, 0, 3, 3]], box.quad[[1, 1, 2, 2]]
    width = box.crop.shape[1]
    return BoxReading(
        starts + fractions * (ends - starts),
        box.crop[:, int(span.start * width) : int(span.end * width) + 1],
        Reading(span.text, span.confidence),
        span.select_steps(box.probabilities),
        is_regrouped=True,
    )
