"""Backgrounds for synthetic text, and the compositing of text onto them."""

import functools
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from e2vts.runtime.geometry.quads import as_float32
from e2vts.runtime.imaging.codec import read_image
from e2vts.runtime.imaging.transforms import downscale_image

from .colors import blend_masked, compute_luma, render_gradient, sample_color, sample_contrasting_color
from .rng import RandomGenerator
from .shapes import render_clutter

_MAX_PHOTO_SIDE = 640
"""Long side in pixels to which background photos are downscaled, which bounds the cache's memory."""


def _shift_mask(mask: np.ndarray, x: float, y: float) -> np.ndarray:
    return cv2.warpAffine(mask, as_float32([[1, 0, x], [0, 1, y]]), mask.shape[::-1])


@functools.lru_cache(maxsize=2000)
def _load_photo(path: Path) -> np.ndarray:
    image = read_image(path)
    return downscale_image(image, _MAX_PHOTO_SIDE / max(image.shape))


class BackgroundSampler:
    """Samples backgrounds and fills from `photos` and from procedural clutter."""

    def __init__(self, photos: Sequence[Path] = ()) -> None:
        self.photos = photos

    def sample_texture(self, rng: RandomGenerator, width: int, height: int, zoom: float = 1) -> np.ndarray:
        """Return a BGR image (height, width, 3): clutter, or a photo crop magnified by at least `zoom`."""
        if not self.photos or rng.bernoulli(0.12):
            return render_clutter(rng, width, height)
        photo = _load_photo(rng.choice(self.photos))
        zoom = max(zoom, width / photo.shape[1], height / photo.shape[0])
        crop_width, crop_height = max(1, int(width / zoom)), max(1, int(height / zoom))
        x, y = rng.randint(0, photo.shape[1] - crop_width), rng.randint(0, photo.shape[0] - crop_height)
        return cv2.resize(photo[y : y + crop_height, x : x + crop_width], (width, height))

    def sample_background(self, rng: RandomGenerator, width: int, height: int) -> np.ndarray:
        """Return a low-contrast BGR image (height, width, 3) on which text is legible."""
        gradient = render_gradient(rng, sample_color(rng), width, height, rng.log_uniform(1, 16))
        if rng.bernoulli(0.55):
            return gradient
        fraction = rng.uniform(0.05, 0.3) if rng.bernoulli(0.6) else rng.uniform(0.3, 0.9)
        texture = self.sample_texture(rng, width, height, rng.log_uniform(0.7, 3))
        return cv2.addWeighted(texture, fraction, gradient, 1 - fraction, 0)

    def draw_text(
        self, rng: RandomGenerator, canvas: np.ndarray, mask: np.ndarray, size: float, by_hue: bool = False
    ) -> None:
        """Composite the text `mask` onto `canvas` in place, with a random outline, shadow or glow.

        `size` is the cap height in pixels; at 12 or less there are no effects. With `by_hue`, the text
        differs from the background in hue only.
        """
        height, width = mask.shape
        background, background_std = (part.ravel() for part in cv2.meanStdDev(canvas, mask=mask))
        if background_std.max() > 28:  # Flatten a high-contrast background behind the text.
            flat_fill = render_gradient(rng, background.tolist(), width, height, 0)
            blend_masked(
                canvas,
                flat_fill,
                cv2.blur(cv2.dilate(mask, np.ones((7, 7), np.uint8)), (7, 7)),
                1 - 20 / float(background_std.max()),
            )
        text_color = sample_contrasting_color(rng, background.tolist(), by_hue)
        effect = 0.8 * rng.random() if size > 12 and not by_hue else 1
        if effect < 0.24:
            effect_fill = render_gradient(rng, sample_contrasting_color(rng, text_color), width, height, 4)
            if effect < 0.11:
                kernel_size = 2 * max(1, round(size * rng.uniform(0.03, 0.11))) + 1
                effect_mask = cv2.dilate(
                    mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (kernel_size, kernel_size))
                )
                if effect < 0.025 and cv2.mean(mask, mask)[0] > 205:  # Hollow letters, if bold.
                    effect_fill = render_gradient(rng, text_color, width, height, 4)
                    text_color = (float(background[0]), float(background[1]), float(background[2]))
            elif effect < 0.21:
                x, y = rng.uniform_symmetric(0.17 * size), rng.uniform(-0.07, 0.17) * size
                effect_mask = cv2.max(_shift_mask(mask, x, y), _shift_mask(mask, x / 2, y / 2))
                effect_mask = cv2.blur(effect_mask, (3, 3)) if rng.bernoulli(0.5) else effect_mask
                if compute_luma(background.tolist()) > 110 and rng.bernoulli(0.35):  # Embossed letters.
                    effect_fill = render_gradient(
                        rng, (background * rng.uniform(0.15, 0.6)).tolist(), width, height, 4
                    )
                    blue, green, red = np.minimum(255, background * rng.uniform(1.03, 1.35)).tolist()
                    text_color = blue, green, red
            else:
                effect_fill = render_gradient(rng, text_color, width, height, 4)
                effect_mask = cv2.GaussianBlur(mask, (0, 0), min(6, size * rng.uniform(0.05, 0.15)))
            blend_masked(canvas, effect_fill, effect_mask, rng.uniform(0.6, 1))
        foreground = render_gradient(rng, text_color, width, height, rng.log_uniform(1, 16))
        if rng.bernoulli(0.1):
            foreground = cv2.addWeighted(self.sample_texture(rng, width, height), 0.25, foreground, 0.75, 0)
        elif rng.bernoulli(0.08):  # A gradient between two text colors.
            text_colors = np.array([text_color, sample_contrasting_color(rng, background.tolist())], np.uint8)
            has_same_polarity = (
                compute_luma(text_colors[0].tolist()) > compute_luma(background.tolist())
            ) == (compute_luma(text_colors[1].tolist()) > compute_luma(background.tolist()))
            if has_same_polarity:
                foreground = cv2.resize(
                    text_colors[:, None] if rng.bernoulli(0.5) else text_colors[None], (width, height)
                )
        blend_masked(canvas, foreground, mask)


def measure_edge_energy(image: np.ndarray) -> float:
    """Return the ℓ1 norm of the Laplacian of the green channel, at half resolution."""
    return cv2.norm(cv2.Laplacian(image[::2, ::2, 1], cv2.CV_16S), cv2.NORM_L1)
