"""Color sampling and blending. Colors are BGR, from 0 to 255."""

import colorsys
import math
from collections.abc import Sequence

import cv2
import numpy as np

from e2vts.runtime.geometry.quads import as_float32

from .rng import RandomGenerator

Color = tuple[float, float, float]


def compute_luma(color: Sequence[float]) -> float:
    """Return the BT.601 luma of a BGR color."""
    return 0.114 * color[0] + 0.587 * color[1] + 0.299 * color[2]


def sample_color(rng: RandomGenerator) -> Color:
    """Sample from a mixture of light, dark, muted and saturated colors."""
    choice = rng.random()
    if choice < 0.25:
        saturation, value = rng.uniform(0, 0.15), rng.uniform(0.75, 1)
    elif choice < 0.42:
        saturation, value = rng.uniform(0, 0.5), rng.uniform(0, 0.25)
    elif choice < 0.65:
        saturation, value = rng.uniform(0, 0.4), rng.uniform(0.2, 0.9)
    else:
        saturation, value = rng.uniform(0.4, 1), rng.uniform(0.35, 1)
    return colorsys.hsv_to_rgb(rng.random(), saturation, 255 * value)


def sample_contrasting_color(
    rng: RandomGenerator, background: Sequence[float], by_hue: bool = False
) -> Color:
    """Sample a color whose luma differs from that of `background` by at least 35.

    With `by_hue`, first try for a color of nearly the same luma and a different hue.
    """
    for _ in range(60 if by_hue else 0):
        color = sample_color(rng)
        if (
            abs(compute_luma(color) - compute_luma(background)) < 12
            and math.dist(color, background[:3]) > 110
        ):
            return color
    min_contrast = rng.uniform(35, 100)
    while abs(compute_luma(color := sample_color(rng)) - compute_luma(background)) < min_contrast:
        pass
    return color


def render_gradient(
    rng: RandomGenerator, color: Sequence[float], width: int, height: int, brightness_std: float
) -> np.ndarray:
    """Render `color` as a uint8 image (height, width, 3) with uneven lighting.

    The brightness is interpolated from a 2x3 grid of offsets with a standard deviation of `brightness_std`.
    """
    grid = as_float32(color[:3]) + rng.standard_normal(2, 3, 1) * brightness_std
    return cv2.resize(grid.clip(0, 255).astype(np.uint8), (width, height))


def blend_masked(canvas: np.ndarray, foreground: np.ndarray, mask: np.ndarray, opacity: float = 1) -> None:
    """Blend `foreground` into `canvas` in place, with the weight `opacity` * `mask` / 255."""
    weight = mask.astype(np.float32) * np.float32(opacity / 255)
    canvas[:] = cv2.blendLinear(foreground, canvas, weight, 1 - weight)
