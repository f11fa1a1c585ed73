import cv2
import numpy as np
import pytest

from e2vts.runtime.imaging.views import ArrayImage
from e2vts.runtime.video.motion import Thumbnail, find_new_region


def render_door(left):
    image = np.full((720, 1280, 3), 200, np.uint8)
    image[:, left : left + 200] = 60
    return image


def find_region(before, after):
    return find_new_region(Thumbnail(ArrayImage(before)), Thumbnail(ArrayImage(after)), np.eye(3))


def test_displaced_straight_edge_is_not_new():
    assert find_region(render_door(300), render_door(380)) is None


@pytest.mark.parametrize("gain", [1, 0.25])
@pytest.mark.parametrize(("font_scale", "thickness"), [(0.8, 2), (2, 4), (5, 14)])
def test_word_that_appears_without_a_sign_is_new(font_scale, thickness, gain):
    after = render_door(380)
    cv2.putText(after, "COOL", (800, 400), cv2.FONT_HERSHEY_SIMPLEX, font_scale, (40, 40, 40), thickness)
    region = find_region(*(cv2.convertScaleAbs(image, alpha=gain) for image in (render_door(300), after)))
    rows, columns = np.nonzero(after[..., 0] == 40)
    assert 580 < region.left < columns.min() and columns.max() < region.right
    assert region.top < rows.min() and rows.max() < region.bottom
