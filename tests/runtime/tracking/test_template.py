import cv2
import numpy as np
import pytest
from support.stub_video import Sign, find_ink_boxes, render_scene

from e2vts.runtime.imaging.views import ArrayImage
from e2vts.runtime.tracking.config import TrackerConfig
from e2vts.runtime.tracking.template import Template, measure_quality


@pytest.fixture
def scene():
    return render_scene([Sign("12.50", 200, 120)])


@pytest.fixture
def quad(scene):
    return find_ink_boxes(scene[..., 0])[0]


@pytest.mark.parametrize(
    ("shift", "degrees", "scale"), [((7.3, -5.6), 0, 1), ((2, 1), 3, 1), ((-3, 2), 0, 1.06)]
)
def test_match_recovers_an_affine_motion(scene, quad, shift, degrees, scale):
    matrix = cv2.getRotationMatrix2D(quad.mean(0).tolist(), degrees, scale)
    matrix[:, 2] += shift
    moved = cv2.warpAffine(scene, matrix, scene.shape[1::-1])
    match = Template(ArrayImage(scene), quad).match(ArrayImage(moved), quad)
    assert match.correlation > 0.97
    assert np.abs(match.quad - cv2.transform(quad[None], matrix)[0]).max() < 0.5


def test_lighting_and_blur_are_no_change_but_a_missing_point_is(scene, quad):
    template = Template(ArrayImage(scene), quad)
    config = TrackerConfig()

    def compute_excess(image):
        peak, typical = template.measure_change(template.match(ArrayImage(image), quad).patch)
        return peak - config.min_change - config.change_to_noise_ratio * typical

    _, labels, stats, _ = cv2.connectedComponentsWithStats((scene[..., 0] < 90).view(np.uint8))
    point = cv2.dilate((labels == stats[:, cv2.CC_STAT_AREA].argmin()).view(np.uint8), None)
    assert compute_excess(scene // 3 + 20) < 0
    assert compute_excess(cv2.blur(scene, (5, 1))) < 0
    assert compute_excess(np.where(point[..., None], np.uint8(255), scene)) > 0


def test_quad_outside_the_frame_matches_nothing(scene, quad):
    assert Template(ArrayImage(scene), quad).match(ArrayImage(scene), quad - 5000).correlation < 0.1


def test_quality_falls_with_blur_along_either_axis(scene, quad):
    sharp, *blurred = (
        measure_quality(Template(ArrayImage(cv2.blur(scene, kernel)), quad).pixels, 18)
        for kernel in [(1, 1), (7, 1), (1, 7)]
    )
    assert sharp > max(blurred)
