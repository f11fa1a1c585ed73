"""Synthetic scenes for detectors: signs, posters and labels on a background."""

import math

import cv2
import numpy as np

from e2vts.runtime.geometry.overlap import compute_intersection_areas
from e2vts.runtime.geometry.quads import (
    as_float32,
    compute_heights,
    convert_rboxes_to_quads,
    make_axis_aligned_quad,
    transform_points,
)

from ..data.examples import IGNORED, Scene
from .augmentation import (
    apply_camera_degradation,
    apply_pan_blur,
    build_affine_matrix,
    sample_text_angle,
    transform_image_bounds,
    warp_image,
)
from .backgrounds import BackgroundSampler, measure_edge_energy
from .colors import blend_masked, render_gradient, sample_color
from .fonts import CAP_HEIGHT
from .rng import RandomGenerator
from .shapes import draw_shape, render_clutter
from .special_fonts import StackedFont
from .special_layouts import sample_number, sample_page, sample_price_tag, sample_single_character
from .text_layout import (
    TextLayoutSampler,
    TextMask,
    apply_dot_pattern,
    bend_word,
    render_line,
    scale_text_mask,
    stack_lines,
)

_BOX_MARGIN = 0.05
"""Padding of a word's label on each side, as a fraction of its height; empirical."""


def compute_word_quads(text_mask: TextMask) -> np.ndarray:
    """Return the quads (N, 4, 2) of the words in `text_mask`, padded by `_BOX_MARGIN`."""
    sizes = text_mask.boxes[:, 2:] - text_mask.boxes[:, :2]
    centers = text_mask.boxes[:, :2] + sizes / 2
    padded = sizes + 2 * _BOX_MARGIN * sizes[:, 1:]
    return convert_rboxes_to_quads(np.hstack([centers, padded, np.zeros((len(sizes), 1))]))


class SceneRenderer:
    def __init__(self, layouts: TextLayoutSampler, backgrounds: BackgroundSampler) -> None:
        self.layouts = layouts
        self.backgrounds = backgrounds

    def render_background(self, rng: RandomGenerator, width: int, height: int) -> np.ndarray:
        """Render a BGR image (height, width, 3) without text."""
        if rng.bernoulli(0.15):
            return render_clutter(rng, width, height)
        # Textures with many edges cause the most false positives.
        choices = [
            self.backgrounds.sample_texture(rng, width, height, rng.log_uniform(0.5, 2.2)) for _ in range(3)
        ]
        return max(choices, key=measure_edge_energy)

    def render_scene(
        self,
        rng: RandomGenerator,
        width: int,
        height: int,
        sizes: tuple[float, float] = (4.5, 56),
        severity: float = 1,
        rotate: bool = True,
    ) -> Scene:
        """Render a scene with up to five signs, whose cap heights in pixels lie in the range `sizes`.

        `severity` scales the camera degradation. Without `rotate`, text is nearly horizontal.
        """
        scene = Scene(self.render_background(rng, width, height))
        by_hue = rng.bernoulli(0.06)
        size = rng.log_uniform(*sizes)
        angle = sample_text_angle(rng) * rotate
        occupied: list[np.ndarray] = []
        if not self.layouts.texts.is_held_out and rng.bernoulli(0.4):
            if rng.bernoulli(0.35):
                color = [rng.uniform(200, 255)] * 3 if rng.bernoulli(0.6) else sample_color(rng)
                scene.source = render_gradient(rng, color, width, height, rng.uniform(0, 8))
            for _ in range(rng.randint(1, 3)):
                self._add_rare_layout(rng, scene, occupied, sizes, angle if rng.bernoulli(0.5) else 0, rotate)
        for _ in range(rng.randint(0 if occupied else 1, 5)):
            sign_size = float(np.clip(size * rng.log_uniform(0.6, 1.7), *sizes))
            sign_angle = angle + rng.gauss(0, 0.03) if rng.bernoulli(0.8) else sample_text_angle(rng) * rotate
            self.add_sign(rng, scene, occupied, sign_size, sign_angle, by_hue)
        min_height = float(compute_heights(scene.quads).min(initial=30))
        scene.source = apply_camera_degradation(rng, scene.load_image(), max(8, min_height), by_hue, severity)
        return scene

    def _add_rare_layout(
        self,
        rng: RandomGenerator,
        scene: Scene,
        occupied: list[np.ndarray],
        sizes: tuple[float, float],
        angle: float,
        rotate: bool,
    ) -> None:
        """Add a kind of text that labelled photos seldom have."""
        height, width = scene.load_image().shape[:2]
        layouts = self.layouts
        size = rng.log_uniform(1.5 * sizes[0], sizes[1])
        cap_height = float(CAP_HEIGHT)
        choice = rng.random()
        if choice < 0.24:
            size = rng.log_uniform(0.5 * sizes[0], 5 * sizes[0])
            cap_height = min(cap_height, 1.6 * size)
            layout = sample_page(layouts, rng, max(width, height) / size, cap_height / CAP_HEIGHT)
        elif choice < 0.46:
            size = rng.log_uniform(2 * sizes[0], rng.choice((0.85, 0.2)) * height)
            layout = sample_single_character(layouts, rng)
        elif choice < 0.56:  # A short number's box is nearly square, which hides its axis.
            angle += rng.choice((0, 0, -1, 1)) * math.pi / 2 * rotate
            layout = sample_number(layouts, rng)
        elif choice < 0.66:
            size = rng.log_uniform(4 * sizes[0], 0.6 * height)
            layout = sample_price_tag(layouts, rng)
        elif choice < 0.76:
            size = rng.log_uniform(sizes[0], sizes[1] / 2)
            layout = render_line(layouts.fonts.sample_font(rng), [layouts.texts.sample_long_code(rng)])
        else:
            font = layouts.sample_special_font(rng)
            if isinstance(font, StackedFont) and rotate:
                angle += math.pi / 2
            else:
                size *= 1.6
            lines = layouts.sample_paragraph(rng, rng.choice((1, 1, 2)), rng.uniform(1, 14), font)
            layout = stack_lines(lines, rng.uniform(0.3, 1), 0)
        self.add_sign(rng, scene, occupied, size, angle, text_mask=layout, cap_height=cap_height)

    def add_sign(
        self,
        rng: RandomGenerator,
        scene: Scene,
        occupied: list[np.ndarray],
        size: float,
        angle: float,
        by_hue: bool = False,
        text_mask: TextMask | None = None,
        cap_height: float = CAP_HEIGHT,
    ) -> None:
        """Draw a sign on `scene` and add its labels, unless it cannot be placed outside `occupied`.

        `size` is the cap height in pixels and `angle` is in radians. The sign's quad is appended to
        `occupied`. With `by_hue`, text differs from its background in hue only. `text_mask`, whose capitals
        are `cap_height` pixels high, replaces a random layout.
        """
        canvas = scene.load_image()
        margin = 0.3 if text_mask else 0.1
        text_mask = text_mask or self._sample_layout(rng, max(canvas.shape) / size)
        scale = size / cap_height
        center = as_float32(text_mask.mask.shape[::-1]) / 2
        tilt = np.eye(3)
        if rng.bernoulli(0.4):
            tilt[2, :2] = rng.uniform_symmetric(0.25) / center[0], rng.uniform_symmetric(0.1) / center[1]
        tilt = tilt @ build_affine_matrix(center, np.zeros(2), 1, 0)
        stretch = rng.log_uniform(0.48, 1.3) if rng.bernoulli(0.5) else 1
        shear = rng.gauss(0, 0.2) if rng.bernoulli(0.3) else 0
        pad = cap_height * rng.log_uniform(0.2, 2.2)
        pad = min(pad, float(center.max()))
        panel = make_axis_aligned_quad(-pad, -pad, *(2 * center + pad))
        for _ in range(4):
            position = as_float32([rng.uniform(margin, 1 - margin) * side for side in canvas.shape[1::-1]])
            matrix = build_affine_matrix(np.zeros(2), position, scale, angle, stretch, shear) @ tilt
            panel_quad = transform_points(panel, matrix)
            is_valid = (panel @ matrix[2, :2] + matrix[2, 2]).min() > 0.4
            if is_valid and not (
                occupied and compute_intersection_areas(panel_quad[None], np.array(occupied)).any()
            ):
                break
        else:
            return
        occupied.append(panel_quad)
        low, high = np.maximum(panel_quad.min(0), 0).astype(int), np.ceil(panel_quad.max(0)).astype(int)
        window = canvas[low[1] : high[1], low[0] : high[0]]
        if min(window.shape[:2]) < 4:
            return
        local = build_affine_matrix(low, np.zeros(2), 1, 0) @ matrix
        if rng.bernoulli(0.65):
            self._draw_panel(
                rng, window, panel_quad - low, transform_image_bounds(text_mask.mask, local), size
            )
        glyph_mask = (
            apply_dot_pattern(text_mask.mask, rng.randint(4, 6))
            if size > 12 and rng.bernoulli(0.03)
            else text_mask.mask
        )
        mask = warp_image(glyph_mask, local, window.shape[1], window.shape[0], scale * stretch**0.5)
        if scale > 1.3:  # Sharpen the edges of upscaled glyphs.
            mask = cv2.addWeighted(mask, scale, mask, 0, 110 * (1 - scale))
        if size > 9 and rng.bernoulli(0.1):  # The scene's blur is limited by its smallest text.
            mask = apply_pan_blur(rng, mask, size)
        if not by_hue and rng.bernoulli(0.15):  # Locally low contrast.
            mask = cv2.convertScaleAbs(mask, alpha=rng.uniform(0.2, 0.55))
        self.backgrounds.draw_text(rng, window, mask, size, by_hue)
        scene.quads = np.concatenate([scene.quads, transform_points(compute_word_quads(text_mask), matrix)])
        scene.texts += [text if any(map(str.isalnum, text)) else IGNORED for text in text_mask.texts]

    def _sample_layout(self, rng: RandomGenerator, image_width: float) -> TextMask:
        """Sample a word, a sign or a poster for an image that is `image_width` cap heights wide."""
        choice = rng.random()
        paragraph = self.layouts.sample_paragraph
        if choice < 0.3 or image_width < 5:
            (word,) = paragraph(rng, 1, 1)
            if rng.bernoulli(0.15):
                word = sample_single_character(self.layouts, rng)
            is_bent = len(word.texts[0]) > 3 and rng.bernoulli(0.12)
            return bend_word(word, rng.choice((1, -1)) * rng.uniform(4, 22)) if is_bent else word
        width = min(image_width * rng.uniform(0.3, 1), 30)
        lines = paragraph(
            rng,
            rng.randint(1, 3) if choice < 0.7 else rng.randint(2, max(2, min(7, int(image_width / 3)))),
            width,
        )
        if rng.bernoulli(0.35):
            factor = rng.uniform(1.3, 2.4)
            headline = scale_text_mask(paragraph(rng, 1, width / factor)[0], factor, factor)
            lines.insert(rng.choice((0, 0, len(lines))), headline)
        return stack_lines(lines, rng.log_uniform(0.12, 1), rng.choice((0, 0.5, 0.5)))

    def _draw_panel(
        self,
        rng: RandomGenerator,
        window: np.ndarray,
        panel_quad: np.ndarray,
        text_quad: np.ndarray,
        size: float,
    ) -> None:
        height, width = window.shape[:2]
        background = self.backgrounds.sample_background(rng, width, height)
        if rng.bernoulli(0.35):  # Logos and arrows beside the text.
            decorated = background.copy()
            for _ in range(rng.randint(1, 3)):
                draw_shape(
                    rng, decorated, rng.uniform(0, width), rng.uniform(0, height), size * rng.uniform(1, 3)
                )
            outside_text = np.full((height, width), 255, np.uint8)
            blend_masked(
                background, decorated, cv2.fillConvexPoly(outside_text, text_quad.astype(np.int32), (0,))
            )
        corners = np.rint(panel_quad * 16).astype(np.int32)
        mask = cv2.fillConvexPoly(np.zeros((height, width), np.uint8), corners, (255,), cv2.LINE_AA, 4)
        blend_masked(window, background, mask)
        if rng.bernoulli(0.35):
            line_width = max(1, round(size * rng.uniform(0.03, 0.18)))
            cv2.polylines(window, [corners], True, sample_color(rng), line_width, cv2.LINE_AA, 4)
