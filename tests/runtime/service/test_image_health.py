import cv2
import numpy as np
import pytest
from support.images import render_text_image

from e2vts.runtime.imaging.views import ArrayImage
from e2vts.runtime.service.image_health import FROZEN_SECONDS, ImageHealthMonitor

SCENE = render_text_image()


def add_noise(image, seed=0):
    noise = np.random.default_rng(seed).normal(0, 1.5, image.shape)
    return ArrayImage(np.clip(image + noise, 0, 255).astype(np.uint8))


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (SCENE, "ok"),
        (SCENE // 4, "ok"),
        (np.full_like(SCENE, 16), "black"),
        (np.full_like(SCENE, 140), "blurred"),
        (cv2.GaussianBlur(SCENE, (0, 0), 4), "blurred"),
        (cv2.blur(SCENE, (21, 1)), "blurred"),
    ],
    ids=["sharp", "dim", "lens cap", "fogged", "defocused", "motion blur"],
)
def test_image_is_classified(image, expected):
    assert ImageHealthMonitor().classify_image(add_noise(image), 0) == expected


def test_identical_frames_are_frozen_but_a_static_scene_is_not():
    monitor = ImageHealthMonitor()
    samples = [(0, 0), (1, 1), (1, 1.5), (1, 2), (2, 3)]
    states = [monitor.classify_image(add_noise(SCENE, seed), time * FROZEN_SECONDS) for seed, time in samples]
    assert states == ["ok", "ok", "ok", "frozen", "ok"]


def test_blur_is_reported_only_when_it_persists():
    monitor = ImageHealthMonitor()
    blurred = cv2.blur(SCENE, (21, 1))
    images = [SCENE, blurred, blurred, blurred, SCENE]
    states = [monitor.classify_image(add_noise(image, time), time) for time, image in enumerate(images)]
    assert states == ["ok", "ok", "ok", "blurred", "ok"]
