import numpy as np
import pytest

from e2vts.runtime.detection.detector import MultiScaleDetector
from e2vts.runtime.geometry.regions import Region
from e2vts.runtime.imaging.views import ArrayImage
from e2vts.runtime.specs import DetectorSpec


class DarkPixelModel:
    """A stub detector that scores dark pixels as text, and records its input shapes."""

    def __init__(self, flags_small_text):
        self.flags_small_text = flags_small_text
        self.shapes = []

    def __call__(self, inputs):
        self.shapes.append(inputs["image"].shape[1:3])
        score = (inputs["image"][None, ..., 0] < 100).astype(np.float32)
        return {"score": score, "small": score[..., ::4, ::4] * self.flags_small_text}


@pytest.mark.parametrize("flags_small_text", [False, True])
def test_only_flagged_regions_are_detected_at_higher_scales(flags_small_text):
    image = np.full((1080, 1920, 3), 255, np.uint8)
    image[600:624, 1200:1400] = 0
    model = DarkPixelModel(flags_small_text)
    (quad,) = MultiScaleDetector(model, DetectorSpec("db")).detect(image)
    assert quad.mean(0) == pytest.approx((1300, 612), abs=3)
    assert model.shapes[0] == (352, 640)
    assert (len(model.shapes) > 1) == flags_small_text
    assert all(height * width < 352 * 640 / 4 for height, width in model.shapes[1:])


def test_early_exit_is_distinct_from_an_empty_result():
    view = ArrayImage(np.full((64, 64), 255, np.uint8))
    assert MultiScaleDetector(lambda _: None, DetectorSpec("db")).detect_region(view) is None
    assert MultiScaleDetector(DarkPixelModel(False), DetectorSpec("db")).detect_region(view).shape == (
        0,
        4,
        2,
    )


@pytest.mark.parametrize(("side", "expected_side"), [(60, 128), (160, 160), (384, 192)])
def test_small_region_gets_context_and_a_higher_scale(side, expected_side):
    image = np.full((1080, 1920, 3), 255, np.uint8)
    image[610:640, 1210:1250] = 0
    model = DarkPixelModel(False)
    region = Region(1200, 600, 1200 + side, 600 + side)
    (quad,) = MultiScaleDetector(model, DetectorSpec("db")).detect_region(ArrayImage(image), region)
    assert quad.mean(0) == pytest.approx((1230, 625), abs=2)
    assert model.shapes == [(expected_side, expected_side)]


@pytest.mark.parametrize(
    ("line_height", "score", "is_refined"), [(12, 1, True), (12, 0.05, True), (48, 1, False)]
)
def test_db_model_starts_lower_in_video_and_refines_thin_or_faint_lines(line_height, score, is_refined):
    image = np.full((1080, 1920, 3), 255, np.uint8)
    image[600 : 600 + line_height, 1200:1400] = 0
    model = DarkPixelModel(False)
    detector = MultiScaleDetector(
        lambda inputs: {"score": score * model(inputs)["score"]}, DetectorSpec("db", first_look=1280)
    )
    detector.detect(image)
    assert [width for _, width in model.shapes] == pytest.approx([1280], abs=32)
    model.shapes.clear()
    detector.create_sensitive_copy().detect(image)
    assert model.shapes[0] == (352, 640)
    assert (len(model.shapes) > 1) == is_refined
    assert all(height * width < 352 * 640 / 4 for height, width in model.shapes[1:])
