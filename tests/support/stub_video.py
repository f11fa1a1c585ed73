"""A stub detector and recognizer that work on real pixels, and generated scenes for them.

Text is black on a white sign, and nothing else in a scene is that dark.
"""

import functools
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from e2vts.runtime.geometry.quads import convert_rboxes_to_quads, make_axis_aligned_quad, pad_quads
from e2vts.runtime.geometry.regions import contains_centers
from e2vts.runtime.options import Options
from e2vts.runtime.pipeline import ImagePipeline, create_recognizer
from e2vts.runtime.recognition.preprocessing import rectify_crop
from e2vts.runtime.specs import RecognizerSpec
from e2vts.runtime.video.stream import FrameStream
from support.images import FONT

SPEC = RecognizerSpec(probabilities=True)
WIDTH, HEIGHT = 480, 270
FONT_SIZE = 24
SIGN_MARGIN = 10
INK_THRESHOLD = 70


class Sign(NamedTuple):
    text: str
    x: float
    y: float


@functools.cache
def render_sign(text):
    font = ImageFont.truetype(FONT, FONT_SIZE)
    left, top, right, bottom = font.getbbox(text)
    image = Image.new("RGB", (right - left + 2 * SIGN_MARGIN, bottom - top + 2 * SIGN_MARGIN), "white")
    ImageDraw.Draw(image).text((SIGN_MARGIN - left, SIGN_MARGIN - top), text, "black", font)
    return np.asarray(image)


@functools.cache
def render_wall(seed, width, height):
    rng = np.random.default_rng(seed)
    wall = np.full((height, width, 3), 150, np.uint8)
    for _ in range(width * height // 2500):
        corner = rng.integers((width, height))
        gray = int(rng.integers(100, 210))
        cv2.rectangle(wall, corner.tolist(), (corner + rng.integers(15, 60, 2)).tolist(), (gray,) * 3, -1)
    return wall


def render_scene(signs, pan=0.0, seed=0, size=(WIDTH, HEIGHT)):
    """Return a frame with `signs` in front of a wall that has moved `pan` pixels to the left."""
    width, height = size
    image = render_wall(seed, width + 3000, height)[:, round(pan) : round(pan) + width].copy()
    for text, x, y in signs:
        patch, x, y = render_sign(text), round(x), round(y)
        left, right = max(x, 0), min(x + patch.shape[1], width)
        if left < right:
            image[y : y + len(patch), left:right] = patch[:, left - x : right - x]
    return image


def find_ink_boxes(luma):
    """Return a quad for each group of dark pixels. Like a real detector's, its long side is its width."""
    ink = (luma < INK_THRESHOLD).view(np.uint8)
    groups = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((11, 11), np.uint8), borderValue=0)
    rboxes = [
        (x + w / 2, y + h / 2, max(w, h), min(w, h), np.pi / 2 * (h > w))
        for x, y, w, h, _ in cv2.connectedComponentsWithStats(groups)[2][1:].tolist()
        if min(w, h) > 6
    ]
    return convert_rboxes_to_quads(np.array(rboxes, np.float32).reshape(-1, 5))


class StubDetector:
    """Records the region of each call. `refinement_pixels` is the cost that it asks for, if any."""

    def __init__(self, refinement_pixels=0):
        self.regions = []
        self.refinement_pixels = refinement_pixels
        self.refinement_count = 0

    def create_sensitive_copy(self, min_first_look):
        return self

    def detect_region(self, view, region, should_refine=None):
        self.regions.append(region)
        if self.refinement_pixels and should_refine:
            self.refinement_count += should_refine(self.refinement_pixels)
        quads = find_ink_boxes(view.get_luma(1))
        return quads[contains_centers(quads, region)]


def make_probabilities(text, alternatives=None, alphabet=SPEC.alphabet):
    """Return probabilities that spell `text`. `alternatives` maps an index to {character: probability}."""
    probabilities = np.zeros((2 * len(text) + 1, len(alphabet) + 1), np.float32)
    probabilities[::2, 0] = 1
    for index, character in enumerate(text):
        others = (alternatives or {}).get(index, {})
        for other, probability in (others | {character: 1 - sum(others.values())}).items():
            probabilities[2 * index + 1, alphabet.index(other) + 1] = probability
    return probabilities


class StubRecognizerModel:
    """Reads the entry of `vocabulary` that a crop resembles most, or nothing."""

    def __init__(self, vocabulary):
        self._descriptors = {}
        for text in vocabulary:
            sign = render_sign(text)
            rows, columns = np.nonzero(sign[..., 0] < INK_THRESHOLD)
            quad = make_axis_aligned_quad(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
            crop = rectify_crop(sign, pad_quads(quad, SPEC.margin))
            self._descriptors[text] = self._compute_descriptor(crop[..., 0].astype(np.float32))

    def __call__(self, inputs):
        descriptor = self._compute_descriptor(inputs["image"][0, 0])
        correlation, text = max(
            (float(descriptor @ other), text) for text, other in self._descriptors.items()
        )
        return {"logits": make_probabilities(text if correlation > 0.8 else "")[None]}

    @staticmethod
    def _compute_descriptor(pixels):
        vector = cv2.resize(pixels, (48, 8), interpolation=cv2.INTER_AREA).ravel()
        vector = vector - vector.mean()
        return vector / (np.linalg.norm(vector) + 1e-6)


def create_stub_pipeline(vocabulary, detector=None, **settings):
    options = Options(**settings)
    recognizer = create_recognizer(StubRecognizerModel(vocabulary), SPEC, options)
    return ImagePipeline(detector or StubDetector(), recognizer, options)


def stream_frames(pipeline, get_frame, seconds, frame_rate=10, early_records=False):
    """Return the records of the frames `get_frame(time)`."""
    stream = FrameStream(pipeline, early_records)
    times = np.arange(round(seconds * frame_rate)) / frame_rate
    return [
        word for time in times for word in stream.push_frame(get_frame(time + 1e-6), time)
    ] + stream.close()
