import cv2
import numpy as np
import pytest
from support.images import make_noise_plane, render_page, render_text_image

from e2vts.runtime.detection.dense_text import mark_dense_text
from e2vts.runtime.detection.detector import MultiScaleDetector
from e2vts.runtime.specs import DetectorSpec


def downscale_page(page):
    return cv2.resize(page, (640, 360), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize(("font_size", "column_pitch"), [(16, None), (24, None), (19, 140), (30, 200)])
@pytest.mark.parametrize("quarter_turns", [0, 1])
def test_print_is_flagged_and_its_margin_is_not(font_size, column_pitch, quarter_turns):
    page = downscale_page(render_page(font_size, column_pitch)[0])[:352]
    flags = np.rot90(mark_dense_text(np.ascontiguousarray(np.rot90(page, quarter_turns))), -quarter_turns)
    assert flags[3:11, 3:19].all()
    assert not flags[:, 28:].any()


def test_textures_and_signs_are_not_flagged():
    noise = cv2.equalizeHist(make_noise_plane((360, 640)))
    stripes = np.tile(np.uint8([0, 0, 255, 255])[:, None], (90, 640))
    for image in (cv2.merge([noise] * 3), cv2.merge([stripes] * 3), render_text_image()):
        assert not mark_dense_text(image).any()
    assert mark_dense_text(np.zeros((32, 32, 3), np.uint8)).shape == (2, 2)


def test_print_gets_a_higher_scale_even_after_an_early_exit():
    input_widths = []
    detector = MultiScaleDetector(
        lambda inputs: input_widths.append(inputs["image"].shape[2]), DetectorSpec("east")
    )
    detector.detect(render_page(16)[0])
    assert input_widths[0] == 640 and len(input_widths) > 1
    assert input_widths[1] > 2 / 3 * 900
