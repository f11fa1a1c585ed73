"""Geometric warps and camera degradation (blur, exposure, noise, JPEG) of uint8 images."""

import functools
import math

import cv2
import numpy as np

from e2vts.runtime.geometry.quads import make_axis_aligned_quad, transform_points
from e2vts.runtime.imaging.transforms import resize_image

from .rng import RandomGenerator


def sample_text_angle(rng: RandomGenerator) -> float:
    """Sample a clockwise rotation in radians; most samples are near 0, as real text is."""
    choice = rng.random()
    if choice < 0.68:
        return rng.gauss(0, 0.06)
    if choice < 0.86:
        return rng.gauss(0, 0.35)
    if choice < 0.93:
        return rng.choice((-0.5, 0.5, -0.5, 0.5, 1)) * math.pi + rng.gauss(0, 0.08)
    return rng.uniform_symmetric(math.pi)


def build_affine_matrix(
    source: np.ndarray, target: np.ndarray, scale: float, angle: float, stretch: float = 1, shear: float = 0
) -> np.ndarray:
    """Return the (3, 3) transform that maps the point `source` to `target`.

    About that point it applies the horizontal `stretch` and `shear`, then `scale` and a clockwise rotation by
    `angle` radians.
    """
    cos, sin = scale * math.cos(angle), scale * math.sin(angle)
    matrix = np.eye(3)
    matrix[:2, :2] = np.array([[cos, -sin], [sin, cos]]) @ np.array([[stretch, shear], [0, 1]])
    matrix[:2, 2] = target - matrix[:2, :2] @ source
    return matrix


def warp_image(
    image: np.ndarray,
    matrix: np.ndarray,
    width: int,
    height: int,
    scale: float,
    border: int = cv2.BORDER_CONSTANT,
) -> np.ndarray:
    """Warp `image` by the homography `matrix` into an image of `width` by `height` pixels.

    `scale` is the approximate scale of `matrix`; below 0.6 the image is downscaled first to avoid aliasing.
    `border` is an OpenCV border mode.
    """
    if scale < 0.6:
        size = [max(1, round(side * 2 ** math.ceil(math.log2(scale / 1.2)))) for side in image.shape[1::-1]]
        matrix = matrix @ np.diag([image.shape[1] / size[0], image.shape[0] / size[1], 1])
        image = resize_image(image, *size)
    to_pixel_centers = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    matrix = (2 * np.eye(3) - to_pixel_centers) @ matrix @ to_pixel_centers
    return cv2.warpPerspective(image, matrix, (width, height), borderMode=border)


def transform_image_bounds(image: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return the quad (4, 2) to which the homography `matrix` maps the corners of `image`."""
    return transform_points(make_axis_aligned_quad(0, 0, image.shape[1], image.shape[0]), matrix)


def apply_motion_blur(image: np.ndarray, length: float, angle: float, dwell: float = 0) -> np.ndarray:
    """Blur along a line of `length` pixels at `angle` radians.

    `dwell` adds weight at both ends of the line, which produces a double image.
    """
    radius = math.ceil(length / 2)
    kernel = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    steps = np.linspace(-length / 2, length / 2, 4 * radius + 1)
    rows, columns = (np.rint(radius + steps * f(angle)).astype(int) for f in (math.sin, math.cos))
    np.add.at(kernel, (rows, columns), 1 + dwell * (2 * steps / length) ** 2)
    return cv2.filter2D(image, -1, kernel / kernel.sum())


def apply_pan_blur(rng: RandomGenerator, image: np.ndarray, text_height: float) -> np.ndarray:
    """Apply a nearly horizontal motion blur of 15-45% of `text_height`, in pixels."""
    length = max(1.5, text_height * rng.uniform(0.15, 0.45))
    dwell = rng.uniform(0, 4) * rng.bernoulli(0.3)
    return apply_motion_blur(image, length / (1 + dwell / 10), rng.gauss(0, 0.15), dwell)


@functools.cache
def _get_noise_bank() -> np.ndarray:
    """Return uint8 Gaussian noise (2**20, 3) with mean 128 and standard deviation 27."""
    rng = np.random.default_rng(0)
    noise = rng.normal(128, 24, (2**20, 1)) + rng.normal(0, 12, (2**20, 3))
    return noise.clip(0, 255).astype(np.uint8)


def add_noise(rng: RandomGenerator, image: np.ndarray, sigma: float) -> np.ndarray:
    """Add Gaussian noise with a standard deviation of `sigma` gray levels to a BGR image."""
    bank = _get_noise_bank()
    count = image.shape[0] * image.shape[1]
    if count > len(bank):
        bank = np.tile(bank, (count // len(bank) + 2, 1))
    start = rng.randint(0, len(bank) - count)
    noise = bank[start : start + count].reshape(image.shape)
    return cv2.addWeighted(image, 1, noise, sigma / 27, -128 * sigma / 27)


def jitter_colors(rng: RandomGenerator, image: np.ndarray) -> np.ndarray:
    """Randomly mix the channels of a BGR image, change its gamma and invert it."""
    if rng.bernoulli(0.4):
        permutation = np.eye(3)[rng.sample(range(3), 3)]
        fraction = rng.uniform(0.4, 1)
        image = cv2.transform(image, fraction * permutation + (1 - fraction) * np.eye(3))
    if rng.bernoulli(0.4):
        curve = 255 * np.linspace(0, 1, 256) ** rng.log_uniform(0.6, 1.7)
        image = cv2.LUT(image, curve.astype(np.uint8))
    return cv2.bitwise_not(image) if rng.bernoulli(0.15) else image


def add_glare(rng: RandomGenerator, image: np.ndarray) -> np.ndarray:
    """Add a smooth reflection to a BGR image, which removes up to 70% of the contrast."""
    knots = np.array([[rng.random() ** 3 for _ in range(5)] for _ in range(3)]) * 0.7 * 255
    glare = cv2.resize(knots.astype(np.uint8), image.shape[1::-1])
    headroom = cv2.multiply(cv2.bitwise_not(image), cv2.cvtColor(glare, cv2.COLOR_GRAY2BGR), scale=1 / 255)
    return cv2.add(image, headroom)


def apply_camera_degradation(
    rng: RandomGenerator, image: np.ndarray, text_height: float, keep_color: bool = False, severity: float = 1
) -> np.ndarray:
    """Apply random blur, exposure, noise, sharpening and JPEG compression to a BGR image.

    The strength is limited so that text of `text_height` pixels stays legible. `severity` scales the
    probability of each degradation, and `keep_color` rules out conversion to grayscale.
    """
    choice = rng.random() / severity if severity else math.inf
    if choice < 0.12:
        image = apply_pan_blur(rng, image, text_height)
    elif choice < 0.35:
        image = cv2.GaussianBlur(image, (0, 0), max(0.3, text_height * rng.uniform(0.015, 0.075)))
    elif choice < 0.5:
        angle = rng.gauss(0, 0.3) if rng.bernoulli(0.5) else rng.uniform_symmetric(math.pi)
        image = apply_motion_blur(image, max(1.5, text_height * rng.uniform(0.05, 0.27)), angle)
    if not keep_color and rng.bernoulli(0.18):
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    if rng.bernoulli(0.08 * severity):
        image = add_glare(rng, image)
    gain = 1.0
    if rng.bernoulli(0.55):
        gain = rng.uniform(0.55, 1.25) if rng.bernoulli(0.7) else rng.uniform(0.2, 0.55)
        offset = rng.uniform(0, 0.6) * 255 * max(0, 1 - gain)
        image = cv2.addWeighted(image, gain, image, 0, offset)
    if rng.bernoulli(0.5 * severity):
        image = add_noise(rng, image, rng.log_uniform(1, 10) * gain)
    if rng.bernoulli(0.1 * severity):  # Unsharp masking, as in phone cameras.
        image = cv2.addWeighted(image, 2, cv2.GaussianBlur(image, (5, 5), 0), -1, 0)
    if rng.bernoulli(0.45 * severity):
        quality = rng.randint(25 if text_height * gain > 12 else 60, 92)
        decoded = cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1)
        assert decoded is not None
        image = decoded
    return image
