"""Crops for detectors, from real and synthetic scenes."""

import os

import cv2
import numpy as np
from torch.utils.data import get_worker_info

from e2vts.runtime.geometry.quads import (
    VERTICAL_TEXT_RATIO,
    compute_heights,
    compute_widths,
    pad_quads,
    rotate_corner_order,
    transform_points,
)
from e2vts.runtime.imaging.transforms import downscale_image

from ...data.examples import Scene
from ...synthetic.augmentation import (
    apply_camera_degradation,
    build_affine_matrix,
    jitter_colors,
    sample_text_angle,
    warp_image,
)
from ...synthetic.backgrounds import measure_edge_energy
from ...synthetic.generator import TRAINING_SEVERITIES, SyntheticDataGenerator
from ...synthetic.rng import RandomGenerator
from .weighted_sampler import WeightedSampler

_MAX_IMAGE_SIDE = 1920
"""Long side in pixels to which real scenes are downscaled before they are cached."""
_CACHE_BYTES = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 5
"""A fifth of the physical memory, divided among the loader's workers."""


_MAIN_PROCESS_CACHE_BYTES = 32 << 20
"""Without loader workers the CPU also trains, which takes far longer than decoding."""


class SceneCropSampler:
    """Samples augmented crops whose words' heights in pixels are mostly in the range `text_heights`."""

    def __init__(
        self,
        scenes: list[Scene],
        generator: SyntheticDataGenerator,
        text_heights: tuple[float, float],
        rotate: bool,
    ) -> None:
        self.real = WeightedSampler(scenes, [scene.directory for scene in scenes])
        self.generator = generator
        self.text_heights = text_heights
        self.rotate = rotate
        self._decoded: dict[int, Scene] = {}
        self._cached_bytes = 0

    def sample_crop(self, rng: RandomGenerator, width: int, height: int) -> Scene:
        """Return a labeled crop of `width` by `height` pixels, which may contain no text."""
        if self.should_use_real(rng):
            return self.crop_photo(rng, self.real.sample(rng), width, height)
        return self.generate_crop(rng, width, height)

    def should_use_real(self, rng: RandomGenerator) -> bool:
        return rng.bernoulli(self.real.compute_batch_fraction(0.55, 1000))

    def generate_crop(self, rng: RandomGenerator, width: int, height: int) -> Scene:
        if rng.bernoulli(0.12):
            return Scene(
                apply_camera_degradation(rng, self.generator.scenes.render_background(rng, width, height), 20)
            )
        low, high = self.text_heights
        return self.generator.scenes.render_scene(
            rng, width, height, (0.6 * low, 0.55 * high), rng.choice(TRAINING_SEVERITIES), self.rotate
        )

    def crop_photo(self, rng: RandomGenerator, photo: Scene, width: int, height: int) -> Scene:
        """Return an augmented crop of `photo`, usually around one of its words."""
        scene = self._load_scene(photo)
        image = scene.load_image()
        words = scene.quads[scene.is_scored]
        fit_scale = min(1.0, 640 / max(image.shape))
        if len(words) and rng.bernoulli(0.72):
            word = words[rng.randrange(len(words))]
            focus = word.mean(0)
            word_height = max(1.0, float(compute_heights(word)))
            scale = rng.log_uniform(*self.text_heights) / word_height
            if not 0.3 * fit_scale < scale < 1.7:
                scale = fit_scale * rng.log_uniform(0.8, 2.2)
        else:
            # The position with the most edges is the most likely false positive.
            candidates = [
                [int(rng.uniform(0.1, 0.9) * side) for side in image.shape[1::-1]] for _ in range(4)
            ]
            focus = np.array(
                max(
                    candidates,
                    key=lambda position: measure_edge_energy(
                        image[
                            max(0, position[1] - 64) : position[1] + 64,
                            max(0, position[0] - 64) : position[0] + 64,
                        ]
                    ),
                )
            )
            scale = fit_scale * rng.log_uniform(0.7, 2.4)
        position = np.array([rng.uniform(0.15, 0.85) * width, rng.uniform(0.1, 0.9) * height])
        angle = sample_text_angle(rng) if self.rotate and rng.bernoulli(0.5) else rng.gauss(0, 0.03)
        matrix = build_affine_matrix(
            focus, position, scale, angle, rng.log_uniform(0.75, 1.3), rng.gauss(0, 0.05)
        )
        pixels = warp_image(
            image, matrix, width, height, scale, rng.choice((cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE))
        )
        crop = Scene(jitter_colors(rng, pixels), transform_points(scene.quads, matrix), list(scene.texts))
        if rng.bernoulli(0.12):  # So that a real background does not rule out unfamiliar text.
            size = rng.log_uniform(7, 30)
            self.generator.scenes.add_sign(rng, crop, list(pad_quads(crop.quads, 0.3)), size, angle)
        min_height = float(compute_heights(crop.quads[crop.is_scored]).min(initial=40))
        crop.source = apply_camera_degradation(
            rng, crop.load_image(), max(12, 0.6 * min_height), severity=0.6
        )
        return crop

    def _load_scene(self, scene: Scene) -> Scene:
        if id(scene) in self._decoded:
            return self._decoded[id(scene)]
        image = scene.load_image()
        scale = min(1.0, _MAX_IMAGE_SIDE / max(image.shape))
        image = downscale_image(image, scale)
        quads = scene.quads * np.float32(scale)
        # Labels of vertical words start at the image's top left corner, not the text's.
        is_vertical = (compute_heights(quads) > VERTICAL_TEXT_RATIO * compute_widths(quads)) & (
            np.char.str_len(np.array(scene.texts, str)) > 2
        )
        quads[is_vertical] = rotate_corner_order(quads[is_vertical], 1)
        decoded = Scene(image, quads, scene.texts)
        worker = get_worker_info()
        if self._cached_bytes < (_CACHE_BYTES / worker.num_workers if worker else _MAIN_PROCESS_CACHE_BYTES):
            self._decoded[id(scene)] = decoded
            self._cached_bytes += image.nbytes
        return decoded
