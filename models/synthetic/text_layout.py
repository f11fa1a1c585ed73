"""Layout of words as uint8 coverage masks, at a cap height of `CAP_HEIGHT` pixels."""

import itertools
import string
from typing import NamedTuple

import cv2
import numpy as np

from e2vts.runtime.geometry.quads import as_float32
from e2vts.runtime.text.bidi import join_in_logical_order

from .fonts import CAP_HEIGHT, Font, FontSampler, Glyph, GlyphSource
from .rng import RandomGenerator
from .special_fonts import DotMatrixFont, SegmentFont, StackedFont
from .text_sampler import TextSampler

_MAX_SPELLING_ATTEMPTS = 200
"""After this many samples, the font is assumed to have no glyphs of the alphabet."""


class TextMask(NamedTuple):
    """A coverage mask (H, W) and the words in it."""

    mask: np.ndarray
    boxes: np.ndarray
    """Left, top, right and bottom of each word in pixels, (N, 4)."""
    texts: list[str]


def render_line(
    font: GlyphSource,
    texts: list[str],
    tracking: float = 0,
    gap: float = 0.45,
    jitter_rng: RandomGenerator | None = None,
) -> TextMask:
    """Render `texts` on one baseline.

    `tracking` (between letters) and `gap` (between words) are in cap heights. With `jitter_rng`, each letter
    gets a random size and vertical offset.
    """
    placed: list[tuple[np.ndarray, int, int]] = []
    boxes = []
    cursor_x = 0.0
    for text in texts:
        word = []
        visual_text = join_in_logical_order(text)  # The reordering is its own inverse.
        for index, glyph in enumerate(filter(None, map(font.get_glyph, visual_text))):
            if jitter_rng:
                glyph = _jitter_glyph(glyph, jitter_rng, is_initial=index == 0)
            word.append((glyph.mask, round(cursor_x + glyph.left), glyph.top))
            cursor_x += max(glyph.advance + tracking * CAP_HEIGHT, 0.6 * glyph.mask.shape[1])
        lefts, tops, rights, bottoms = zip(
            *((x, y, x + mask.shape[1], y + mask.shape[0]) for mask, x, y in word), strict=True
        )
        boxes.append((min(lefts), min(tops), max(rights), max(bottoms)))
        placed += word
        cursor_x = max(cursor_x, max(rights)) + (gap + max(tracking, 0)) * CAP_HEIGHT
    return compose_masks(placed, np.array(boxes), [t.upper() if font.is_uppercase_only else t for t in texts])


def _jitter_glyph(glyph: Glyph, rng: RandomGenerator, is_initial: bool) -> Glyph:
    scale = rng.uniform(1, 1.6) if is_initial else 1 + rng.uniform_symmetric(0.07)
    size = [max(1, round(side * scale)) for side in glyph.mask.shape[::-1]]
    top = round(glyph.top * scale + rng.uniform_symmetric(2) + (rng.uniform(0, 16) * (scale - 1)))
    return Glyph(cv2.resize(glyph.mask, size), round(glyph.left * scale), top, glyph.advance * scale)


def compose_masks(parts: list[tuple[np.ndarray, int, int]], boxes: np.ndarray, texts: list[str]) -> TextMask:
    """Merge `parts`, each a mask with its x and y, and shift `boxes` to the merged mask's origin."""
    left, top = min(x for _, x, _ in parts), min(y for _, _, y in parts)
    right = max(x + mask.shape[1] for mask, x, _ in parts)
    bottom = max(y + mask.shape[0] for mask, _, y in parts)
    canvas = np.zeros((bottom - top, right - left), np.uint8)
    for mask, x, y in parts:
        window = canvas[y - top : y - top + mask.shape[0], x - left : x - left + mask.shape[1]]
        np.maximum(window, mask, out=window)
    return TextMask(canvas, (boxes - (left, top, left, top)).astype(np.float32), texts)


def stack_lines(lines: list[TextMask], leading: float, alignment: float) -> TextMask:
    """Stack `lines` vertically, `leading` cap heights apart; `alignment` is 0 for left and 1 for right."""
    parts = []
    boxes = []
    y = 0
    for line in lines:
        x = round(-alignment * line.mask.shape[1])
        parts.append((line.mask, x, y))
        boxes.append(line.boxes + np.array([x, y, x, y]))
        y += line.mask.shape[0] + round(leading * CAP_HEIGHT)
    return compose_masks(parts, np.concatenate(boxes), [text for line in lines for text in line.texts])


def scale_text_mask(text_mask: TextMask, scale_x: float, scale_y: float) -> TextMask:
    """Resize the mask and its boxes by the factors `scale_x` and `scale_y`."""
    height, width = text_mask.mask.shape
    size = max(1, round(width * scale_x)), max(1, round(height * scale_y))
    factors = as_float32([size[0] / width, size[1] / height] * 2)
    mask = cv2.resize(text_mask.mask, size, interpolation=cv2.INTER_AREA if scale_y < 1 else cv2.INTER_LINEAR)
    return TextMask(mask, text_mask.boxes * factors, text_mask.texts)


def bend_word(word: TextMask, sag: float, rotation: float = 0, rim: float | None = None) -> TextMask:
    """Bend one word onto an arc whose ends lie `sag` pixels below (if negative, above) its middle.

    `rotation` moves it along the arc's circle, in radians. `rim` draws a ring that many pixels outside it.
    """
    height, width = word.mask.shape
    radius = max(width**2 / (8 * abs(sag)), 1.5 * height, width / 2.2)
    flip = 1 if sag > 0 else -1
    angles = np.linspace(-0.5, 0.5, 9) * width / radius + rotation
    midpoints = radius * np.stack([np.sin(angles), -np.cos(angles)])
    (left, top) = midpoints.min(1) - height
    (right, bottom) = midpoints.max(1) + height
    x, y = np.arange(left, right, dtype=np.float32)[None], np.arange(top, bottom, dtype=np.float32)[:, None]
    arc_position = (np.arctan2(x, -y) - rotation) * radius + width / 2
    radial_offset = np.hypot(x, y) - radius
    mask = cv2.remap(word.mask[::flip], arc_position, height / 2 - radial_offset, cv2.INTER_LINEAR)
    mask = mask[::flip].copy()
    left, top, box_width, box_height = cv2.boundingRect(mask)
    if rim is not None:
        rim_distance = radial_offset[::flip] - height / 2 - rim
        mask[(rim_distance > 0) & (rim_distance < rim**2 / 4)] = 255
    return (
        TextMask(mask, as_float32([[left, top, left + box_width, top + box_height]]), word.texts)
        if box_width
        else word
    )


def apply_dot_pattern(mask: np.ndarray, pitch: int) -> np.ndarray:
    """Break `mask` into a grid of dots `pitch` pixels apart, as on an LED sign."""
    rows, columns = (np.arange(side) % pitch < pitch - 1 - pitch // 5 for side in mask.shape)
    return cv2.dilate(mask, np.ones((2, 2), np.uint8)) * np.outer(rows, columns)


class TextLayoutSampler:
    """Samples text, fonts and spacing, and lays them out."""

    def __init__(self, fonts: FontSampler, texts: TextSampler) -> None:
        self.fonts = fonts
        self.texts = texts

    def sample_font(self, rng: RandomGenerator) -> GlyphSource:
        """Sample a font file's font or, in training, sometimes a special one."""
        is_special = not self.texts.is_held_out and rng.bernoulli(0.06)
        return self.sample_special_font(rng) if is_special else self.fonts.sample_font(rng)

    def sample_special_font(self, rng: RandomGenerator) -> GlyphSource:
        """Sample a segment display, a dot matrix or a stacked column."""
        choice = rng.choice((0, 0, 1, 2))
        if choice == 0:
            return SegmentFont(rng)
        if choice == 1:
            return DotMatrixFont(rng, self.fonts.sample_font(rng) if rng.bernoulli(0.35) else None)
        return StackedFont(rng, self.fonts.sample_font(rng))

    def sample_renderable_text(self, font: GlyphSource, rng: RandomGenerator, case: int | None = None) -> str:
        """Sample text for which `font` has every glyph, and that the alphabet can spell if any is found."""
        for attempt in itertools.count():
            text = self._sample_text(font, rng, case)
            if font.can_render(text) and (
                attempt >= _MAX_SPELLING_ATTEMPTS or self.texts.convert_to_alphabet(text)
            ):
                break
        return text

    def _sample_text(self, font: GlyphSource, rng: RandomGenerator, case: int | None) -> str:
        if isinstance(font, SegmentFont):
            return self.texts.sample_display_reading(rng)
        if isinstance(font, DotMatrixFont) and rng.bernoulli(0.45):
            return rng.choice((self.texts.sample_date, self.texts.sample_display_reading))(rng)
        if isinstance(font, StackedFont):
            characters = rng.choice((string.digits, string.ascii_uppercase, None))
            if characters:
                return "".join(rng.choices(characters, k=rng.randint(3, 7)))
            return (self.texts.sample_word(rng) + rng.choice(string.digits) * 2)[: rng.randint(3, 8)]
        return self.texts.sample_text(rng, case)

    def sample_phrase(self, font: GlyphSource, rng: RandomGenerator) -> list[str]:
        """Sample two or three neighboring words that `font` can render."""
        if rng.bernoulli(0.12):
            texts = self.texts.sample_amount_and_unit(rng)
            if font.can_render("".join(texts)):
                return texts
        case = rng.randrange(3)
        texts = [self.sample_renderable_text(font, rng, case) for _ in range(rng.choice((2, 2, 2, 3)))]
        for index, text in enumerate(texts):
            if rng.bernoulli(0.5):  # A detector most often joins a short word to its neighbor.
                short_word = self.texts.sample_short_word(rng, case)
                texts[index] = short_word if font.can_render(short_word) else text
        return texts

    @staticmethod
    def sample_tracking(rng: RandomGenerator) -> float:
        """Sample a letter spacing, in cap heights."""
        choice = rng.random()
        if choice < 0.05:  # Brand lettering often touches.
            return rng.uniform(-0.14, -0.04)
        if choice < 0.85:
            return rng.gauss(0, 0.045)
        return rng.uniform(0.05, 0.3) if choice < 0.97 else rng.uniform(0.3, 0.7)

    def sample_paragraph(
        self, rng: RandomGenerator, line_count: int, width: float, font: GlyphSource | None = None
    ) -> list[TextMask]:
        """Sample `line_count` lines in one style, each at most about `width` cap heights wide."""
        font = font or self.fonts.sample_font(rng)
        tracking = self.sample_tracking(rng) if isinstance(font, Font) else 0
        gap = rng.uniform(0.25, 0.7) if isinstance(font, Font) else rng.uniform(0.9, 1.6)
        case = rng.choice((0, 0, 0, 1, 1, 2, 2))
        paragraph = []
        for _ in range(line_count):
            texts = []
            remaining_width = width * rng.uniform(0.5, 1)
            while remaining_width > 0:
                texts.append(
                    self.sample_renderable_text(font, rng, 1 if case == 2 and rng.bernoulli(0.2) else case)
                )
                remaining_width -= len(texts[-1]) * (0.8 + tracking) + 1.5
            paragraph.append(render_line(font, texts, tracking, gap, rng if rng.bernoulli(0.02) else None))
        return paragraph
