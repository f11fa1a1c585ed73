import cv2
import numpy as np
import pytest
from support import reference_filters as reference
from support.images import make_noise_plane

from e2vts.runtime.imaging.transforms import resize_image
from e2vts.runtime.kernels.planes import compute_laplacian_variance, sum_vertical_gradients
from e2vts.runtime.video.frames import downscale_padded_plane


@pytest.mark.parametrize("factor", [2, 3, 4, 5, 6, 8, 19])
def test_downscaling_ignores_row_padding(factor):
    padded = make_noise_plane((123, 192))
    actual = downscale_padded_plane(padded, 171, factor)
    assert np.abs(actual.astype(int) - reference.downscale_plane(padded[:, :171], factor)).max() <= 1


@pytest.mark.parametrize("shape", [(9, 3), (37, 53), (120, 161), (360, 640)])
def test_laplacian_variance_matches_opencv(shape):
    plane = make_noise_plane(shape)
    assert compute_laplacian_variance(plane) == pytest.approx(reference.compute_laplacian_variance(plane))


@pytest.mark.parametrize("shape", [(240, 320), (241, 323, 3), (1, 300), (200, 1, 3)])
@pytest.mark.parametrize("size", [(192, 128), (333, 257), (640, 384)])
def test_resizing_matches_opencv_exactly(shape, size):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[:, ::-1]
    expected = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR_EXACT)
    assert np.array_equal(resize_image(image, *size), expected)


def test_gradients_are_summed_by_band():
    plane = make_noise_plane((48, 37))
    sums = np.zeros((3, 37), np.uint16)
    sum_vertical_gradients(plane, sums)
    differences = np.abs(np.diff(plane.astype(int), axis=0, prepend=plane[:1]))
    assert np.array_equal(sums, differences.reshape(3, 16, 37).sum(1))
