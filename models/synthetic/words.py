"""Synthetic word crops for recognizers."""

import cv2
import numpy as np

from e2vts.runtime.geometry.quads import as_float32, make_axis_aligned_quad
from e2vts.runtime.imaging.transforms import resize_image

from ..data.examples import WordImage
from .augmentation import apply_camera_degradation, warp_image
from .backgrounds import BackgroundSampler
from .colors import sample_color
from .fonts import CAP_HEIGHT, Font, GlyphSource
from .rng import RandomGenerator
from .special_layouts import sample_raised_price
from .text_layout import TextLayoutSampler, TextMask, apply_dot_pattern, bend_word, render_line, stack_lines

_RENDER_HEIGHT = 40
"""Height in pixels at which a crop is rendered, before random downscaling."""
_PHRASE_PROBABILITY = 0.15
"""Of a training crop holding several words, if the alphabet has a space; empirical."""
_PRICE_PROBABILITY = 0.035
"""The same for a price with raised parts; empirical."""
_END_BORDER_PROBABILITY = 0.08
"""Of the sign ending within a training crop's margin, at each end; empirical."""


def jitter_quad(rng: RandomGenerator, quad: np.ndarray, height: float) -> np.ndarray:
    """Add random margins, tilt and slant to `quad` (4, 2), in proportion to its `height` in pixels."""
    text_axis = (quad[1] - quad[0]) / max(float(np.hypot(*(quad[1] - quad[0]))), 1e-3)
    normal_axis = as_float32([-text_axis[1], text_axis[0]])
    max_margin = rng.choice((0.08, 0.18, 0.18, 0.35))
    left, right = (rng.uniform(-0.05, 1.3 * max_margin) for _ in range(2))
    top, bottom = (rng.uniform(-0.04, max_margin) for _ in range(2))
    slant = rng.gauss(0, 0.04)
    tilt = rng.gauss(0, 0.04)
    axial_offsets = as_float32([slant - left, slant + right, right - slant, -slant - left])
    normal_offsets = as_float32([tilt - top, -tilt - top, bottom - tilt, bottom + tilt])
    return quad + np.float32(height) * (
        axial_offsets[:, None] * text_axis + normal_offsets[:, None] * normal_axis
    )


def _add_end_borders(rng: RandomGenerator, crop: np.ndarray) -> np.ndarray:
    """Randomly extend `crop` with strips of other colors, which resemble a 1 or an I but span its height."""
    for is_left in (True, False):
        if rng.bernoulli(_END_BORDER_PROBABILITY):
            for _ in range(rng.randint(1, 2)):
                strip = np.full((len(crop), rng.randint(2, 8), 3), sample_color(rng), np.uint8)
                crop = np.hstack([strip, crop] if is_left else [crop, strip])
    return crop


class WordRenderer:
    def __init__(self, layouts: TextLayoutSampler, backgrounds: BackgroundSampler) -> None:
        self.layouts = layouts
        self.backgrounds = backgrounds

    def render_word(
        self,
        rng: RandomGenerator,
        text: str | None = None,
        severity: float = 1,
        font: GlyphSource | None = None,
    ) -> WordImage:
        """Render `text`, or a random string, in `font` or a random one, as a degraded BGR crop.

        `severity` scales the probability of each degradation; 1 is that of training data.
        """
        font = font or (self.layouts.fonts.sample_font(rng) if text else self.layouts.sample_font(rng))
        text_mask, index = self._sample_layout(rng, text, font)
        left, top, right, bottom = text_mask.boxes[index].tolist()
        if bottom - top < CAP_HEIGHT and (bottom - top < CAP_HEIGHT / 2 or rng.bernoulli(0.3)):
            top = bottom - CAP_HEIGHT
        crop_quad = self._sample_crop_quad(rng, make_axis_aligned_quad(left, top, right, bottom), severity)
        mask, size = self._warp_mask(rng, text_mask.mask, crop_quad, isinstance(font, Font))

        height, width = mask.shape
        canvas = self.backgrounds.sample_background(rng, width, height)
        by_hue = rng.bernoulli(0.05)
        if rng.bernoulli(0.15):  # The sign's own edge.
            y = rng.choice((rng.randint(-2, 2), height - rng.randint(-1, 3)))
            ends = (0, y), (width, y + rng.randint(-2, 2))
            cv2.line(canvas, *ends, sample_color(rng), rng.randint(1, 4), cv2.LINE_AA)
        self.backgrounds.draw_text(rng, canvas, mask, size, by_hue)
        if not self.layouts.texts.is_held_out:
            canvas = _add_end_borders(rng, canvas)
            width = canvas.shape[1]
        if rng.bernoulli(0.04 * severity):  # A wire, a branch or a scratch.
            ends = (rng.randrange(width), 0), (rng.randrange(width), height)
            cv2.line(canvas, *ends, sample_color(rng), rng.randint(1, 2), cv2.LINE_AA)

        size *= min(1, width / len(text_mask.texts[index]) / (0.6 * size))  # Condensed letters blur sooner.
        # A display's point and an accent are smaller than any letter, and vanish sooner.
        has_fine_detail = not (isinstance(font, Font) and text_mask.texts[index].isascii())
        if rng.bernoulli(0.6 * severity) and not by_hue:
            scale = min(1, rng.log_uniform(10 if has_fine_detail else 6.3, 26) / size)
            canvas = resize_image(canvas, max(4, round(width * scale)), max(4, round(height * scale)))
            size *= scale
        return WordImage(
            apply_camera_degradation(rng, canvas, size, by_hue, severity), text_mask.texts[index]
        )

    def render_non_text(self, rng: RandomGenerator) -> np.ndarray:
        """Render a negative example: a texture, or a solid shape such as a lamp or a knob."""
        if rng.bernoulli(0.6):
            texture = self.backgrounds.sample_texture(rng, rng.randint(24, 120), 32, rng.log_uniform(0.5, 2))
            return apply_camera_degradation(rng, texture, 20)
        width = rng.randint(34, 56)
        corners = rng.choice((3, 4, 5, 6, 36, 36, 36))
        angles = np.linspace(0, 2 * np.pi, corners, endpoint=False) + rng.uniform(0, 2 * np.pi)
        vertices = rng.uniform(0.7, 1.15) * np.column_stack([np.cos(angles), np.sin(angles)])
        outline = (vertices + 1 + 0.08 * rng.standard_normal(2)) * (width / 2, _RENDER_HEIGHT / 2)
        mask = np.zeros((_RENDER_HEIGHT, width), np.uint8)
        cv2.fillPoly(mask, [outline.round().astype(np.int32)], (255,), cv2.LINE_AA)
        canvas = self.backgrounds.sample_background(rng, width, _RENDER_HEIGHT)
        # size=12 disables text effects, since an outlined disc would be the letter O.
        self.backgrounds.draw_text(rng, canvas, mask, size=12)
        return apply_camera_degradation(rng, canvas, 20)

    def _sample_layout(
        self, rng: RandomGenerator, text: str | None, font: GlyphSource
    ) -> tuple[TextMask, int]:
        """Lay out the word with random neighbors; return the layout and the word's index in it."""
        layouts = self.layouts
        texts = [text or layouts.sample_renderable_text(font, rng)]
        index = 0
        if not isinstance(font, Font):
            return render_line(font, texts), index
        tracking = layouts.sample_tracking(rng)
        has_phrases = layouts.texts.has_space_class and not layouts.texts.is_held_out
        if text is None and has_phrases and rng.bernoulli(_PHRASE_PROBABILITY):
            line = render_line(font, layouts.sample_phrase(font, rng), tracking, rng.uniform(0.27, 0.8))
            box = as_float32([[0, 0, *line.mask.shape[::-1]]])
            return TextMask(line.mask, box, [" ".join(line.texts)]), index
        is_price = text is None and has_phrases and rng.bernoulli(_PRICE_PROBABILITY)
        if is_price and (price := sample_raised_price(font, rng)):
            return price, index
        is_bent = 2 < len(texts[0]) < 14 and rng.bernoulli(0.11)
        if not is_bent and rng.bernoulli(0.3):
            texts = [
                layouts.sample_renderable_text(font, rng)[-2:],
                *texts,
                layouts.sample_renderable_text(font, rng)[:2],
            ]
            index = 1
        line = render_line(
            font, texts, tracking, rng.uniform(0.25, 0.6), rng if rng.bernoulli(0.06) else None
        )
        if is_bent:
            sag = rng.choice((1, 1, -1)) * line.mask.shape[1] * rng.uniform(0.01, 0.22)
            rotation = rng.uniform_symmetric(min(0.8, 4 / len(texts[0]))) * rng.bernoulli(0.4)
            line = bend_word(line, sag, rotation, rng.uniform(3, 12) if rng.bernoulli(0.5) else None)
        elif rng.bernoulli(0.3):
            other = render_line(font, [layouts.sample_renderable_text(font, rng) for _ in range(2)], tracking)
            lines = rng.choice(([other, line], [line, other], [other, line, other]))
            index += len(other.texts) * (lines[0] is other)
            line = stack_lines(lines, rng.uniform(0.08, 0.4), rng.random())
        return line, index

    @staticmethod
    def _sample_crop_quad(rng: RandomGenerator, box: np.ndarray, severity: float) -> np.ndarray:
        """Sample the quad (4, 2) that the crop shows, around the word's `box`."""
        width, height = (box[2] - box[0]).tolist()
        # A box that does not follow the text's slope or slant.
        if width < 14 * height and rng.bernoulli(0.3 * severity):
            slope = np.clip(rng.gauss(0, 0.12), -0.7 * height / width, 0.7 * height / width)
            slant = rng.gauss(0, 0.22)
            skew = as_float32([[1, slant], [slope, 1]])
            corners = (box - box.mean(0)) @ skew.T
            corners[:2, 1] += rng.uniform(0, 0.12) * height * as_float32(rng.choice(([1, 0], [0, 1])))
            bounds = make_axis_aligned_quad(*corners.min(0), *corners.max(0))
            box = bounds @ np.linalg.inv(skew).T + box.mean(0)
        return jitter_quad(rng, box, height)

    @staticmethod
    def _warp_mask(
        rng: RandomGenerator, mask: np.ndarray, crop_quad: np.ndarray, may_distort: bool
    ) -> tuple[np.ndarray, float]:
        """Rectify `crop_quad` of `mask`; return the result and its cap height in pixels."""
        quad_width, quad_height = (float(np.hypot(*(crop_quad[i] - crop_quad[0]))) for i in (1, 3))
        scale = _RENDER_HEIGHT / quad_height
        stretch = (
            rng.log_uniform(0.75, 1.25)
            if not may_distort or rng.bernoulli(0.7)
            else rng.log_uniform(0.38, 1.6)
        )
        width = max(8, round(quad_width * scale * stretch))
        target = make_axis_aligned_quad(0, 0, width, _RENDER_HEIGHT)
        matrix = cv2.getPerspectiveTransform(crop_quad.astype(np.float32), target)
        if may_distort and rng.bernoulli(0.22):
            mask = cv2.dilate(mask, np.ones((rng.randint(1, 4), rng.randint(2, 4)), np.uint8))
        elif may_distort and rng.bernoulli(0.02):
            mask = apply_dot_pattern(mask, rng.randint(3, 5))
        return warp_image(mask, matrix, width, _RENDER_HEIGHT, scale), CAP_HEIGHT * scale
