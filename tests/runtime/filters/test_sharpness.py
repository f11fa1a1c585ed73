import cv2
import pytest
from support import reference_filters as reference
from support.images import make_noise_plane, render_text_image

from e2vts.runtime.filters.sharpness import compute_mean_fft_magnitude, sample_center, select_sharpest_frame
from e2vts.runtime.imaging.views import ArrayImage


@pytest.mark.parametrize("shape", [(9, 3), (37, 53), (120, 161), (360, 640)])
def test_fft_magnitude_matches_numpy(shape):
    plane = make_noise_plane(shape)
    expected = reference.compute_mean_fft_magnitude(sample_center(plane))
    assert compute_mean_fft_magnitude(plane) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("sharp_index", range(3))
@pytest.mark.parametrize("fft_weight", [0, 0.4, 1])
def test_the_unblurred_frame_is_selected(sharp_index, fft_weight):
    image = render_text_image()
    images = [image if index == sharp_index else cv2.blur(image, (5 + 2 * index, 1)) for index in range(3)]
    assert select_sharpest_frame([ArrayImage(image) for image in images], fft_weight) == sharp_index
