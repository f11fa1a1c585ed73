"""Procedural shapes and patterns, as backgrounds and as hard negatives for text."""

import cv2
import numpy as np

from e2vts.runtime.geometry.quads import as_float32
from e2vts.runtime.imaging.transforms import resize_image

from .colors import blend_masked, render_gradient, sample_color
from .rng import RandomGenerator


def _draw_tiled_pattern(rng: RandomGenerator, canvas: np.ndarray) -> None:
    """Draw a grid of one repeated motif on `canvas`, like a facade, a fence or wallpaper."""
    tile_width = round(rng.log_uniform(4, 28))
    tile_height = max(4, round(tile_width * rng.log_uniform(0.6, 3)))
    motif = np.zeros((64, 64, 3), np.uint8)
    if rng.bernoulli(0.5):
        motif[: rng.randint(25, 55), : rng.randint(25, 55)] = 255
    else:
        draw_shape(rng, motif, 28, 28, rng.uniform(35, 70))
    rows = rng.choice((1, 2, 40))
    columns = rng.randint(8, 60)
    strengths = np.random.default_rng(rng.getrandbits(32)).uniform(rng.random(), 1, (rows, columns))
    pattern = np.kron(strengths, resize_image(motif.max(2), tile_width, tile_height)).astype(np.uint8)
    offset = (
        rng.uniform(0, canvas.shape[1]) - pattern.shape[1] / 2,
        rng.uniform(0, canvas.shape[0]) - pattern.shape[0] / 2,
    )
    matrix = as_float32([[1, rng.gauss(0, 0.15), offset[0]], [rng.gauss(0, 0.1), 1, offset[1]]])
    height, width = canvas.shape[:2]
    blend_masked(
        canvas,
        render_gradient(rng, sample_color(rng), width, height, 8),
        cv2.warpAffine(pattern, matrix, (width, height)),
    )


def render_clutter(rng: RandomGenerator, width: int, height: int) -> np.ndarray:
    """Render a BGR image (height, width, 3) of shapes, patterns and noise, without text."""
    canvas = render_gradient(rng, sample_color(rng), width, height, rng.log_uniform(2, 25))
    for _ in range(rng.randint(0, 9)):
        draw_shape(
            rng,
            canvas,
            rng.uniform(0, width),
            rng.uniform(0, height),
            max(width, height) * rng.log_uniform(0.03, 0.7),
        )
    if height > 64 and rng.bernoulli(0.5):
        _draw_tiled_pattern(rng, canvas)
    if rng.bernoulli(0.4):
        cell = rng.log_uniform(1.5, 16)
        size = int(height / cell) + 2, int(width / cell / rng.log_uniform(0.3, 3)) + 2
        noise = np.random.default_rng(rng.getrandbits(32)).integers(0, 256, size, np.uint8)
        noise = cv2.cvtColor(cv2.resize(noise, (width, height)), cv2.COLOR_GRAY2BGR)
        strength = rng.log_uniform(0.04, 0.5)
        canvas = cv2.addWeighted(canvas, 1, noise, strength, -128 * strength)
    return canvas


def draw_shape(rng: RandomGenerator, canvas: np.ndarray, x: float, y: float, size: float) -> None:
    """Draw a random shape of about `size` pixels on `canvas`, at (`x`, `y`)."""
    color = sample_color(rng)
    shape_index = rng.randrange(7)
    line_width = max(1, round(size * rng.log_uniform(0.01, 0.15)))
    thickness = -1 if rng.bernoulli(0.5) else line_width
    start, end = (
        (round(x), round(y)),
        (round(x + rng.uniform_symmetric(size)), round(y + rng.uniform_symmetric(size))),
    )
    if shape_index == 0:
        cv2.rectangle(canvas, start, end, color, thickness)
    elif shape_index == 1:
        cv2.circle(canvas, start, round(size / 3), color, -1 if size < 60 else thickness, cv2.LINE_AA)
    elif shape_index == 2:
        cv2.arrowedLine(canvas, start, end, color, line_width, cv2.LINE_AA, tipLength=rng.choice((0.01, 0.4)))
    elif shape_index == 3:
        points = rng.standard_normal(rng.randint(3, 6), 2) * size / 3 + as_float32([x, y])
        cv2.fillPoly(canvas, [points.astype(np.int32)], color, cv2.LINE_AA)
    elif shape_index == 4:
        length = canvas.shape[0] + canvas.shape[1]
        skew = round(rng.uniform_symmetric(0.1) * length)
        dx, dy = rng.choice(((length, skew), (skew, length)))
        cv2.line(
            canvas,
            (start[0] - dx, start[1] - dy),
            (start[0] + dx, start[1] + dy),
            color,
            line_width,
            cv2.LINE_AA,
        )
    else:  # Rows of windows, keys, vents and bar codes.
        pitch = max(3, round(size / rng.uniform(3, 14)))
        bar_height = round(size * rng.uniform(0.1, 0.5))
        for row in range(rng.randint(1, 3)):
            for left in range(start[0], round(x + size), pitch):
                top = start[1] + round(row * bar_height * 1.4)
                fill = 0.6 if shape_index == 5 else rng.uniform(0, 0.8)
                cv2.rectangle(canvas, (left, top), (left + int(pitch * fill), top + bar_height), color, -1)
