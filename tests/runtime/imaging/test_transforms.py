import numpy as np
from support.images import render_text_image

from e2vts.runtime.imaging.transforms import convert_to_bgr


def test_fourth_channel_of_zeros_is_padding():
    image = render_text_image()
    assert np.array_equal(convert_to_bgr(np.dstack([image, np.zeros_like(image[..., 0])])), image)


def test_hot_pixel_does_not_set_the_scale():
    image = render_text_image()[..., 0].astype(np.uint16) * 2
    image[50, 50] = 65535
    assert np.ptp(convert_to_bgr(image)[80:]) > 100


def test_thin_bright_strokes_keep_their_contrast():
    image = np.full((20, 20), 100, np.uint16)
    image[10] = 4000
    actual = convert_to_bgr(image)
    assert int(actual[10, 5, 0]) - int(actual[5, 5, 0]) > 120


def test_opaque_alpha_does_not_set_the_scale_of_the_colors():
    image = render_text_image().astype(np.uint16) * 4
    actual = convert_to_bgr(np.dstack([image, np.full_like(image[..., 0], 65535)]))
    assert np.array_equal(actual, convert_to_bgr(image))
