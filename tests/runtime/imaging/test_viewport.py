import av
import numpy as np
import pytest

from e2vts.runtime import E2vtsError, Options
from e2vts.runtime.geometry.regions import Region
from e2vts.runtime.imaging.viewport import apply_viewport
from e2vts.runtime.imaging.views import ArrayImage
from e2vts.runtime.video.frames import VideoFrame

IMAGE = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)


def make_video_frame(image):
    return VideoFrame(
        av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24").reformat(format="yuv444p"), 0
    )


@pytest.mark.parametrize("make_view", [ArrayImage, make_video_frame])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_viewport_equals_the_rotated_and_cropped_image(make_view, degrees):
    actual = apply_viewport(make_view(IMAGE), Options(rotate=degrees, roi=(8, 16, 40, 500)))
    expected = make_view(np.rot90(IMAGE, -degrees // 90)[16:, 8:48])
    region = Region(3, 5, 30, 21)
    assert actual.bounds == expected.bounds
    assert np.array_equal(actual.crop_and_resize(region, 27, 16), expected.crop_and_resize(region, 27, 16))
    assert np.array_equal(actual.get_luma(2), expected.get_luma(2))
    assert np.array_equal(actual.get_chroma(2), expected.get_chroma(2))


@pytest.mark.parametrize("roi", [(87, 55, 9, 9), (95, 63, 8, 8), (1, 3, 35, 19), (13, 7, 99, 99)])
def test_planes_of_an_unaligned_region_have_the_documented_shapes(roi):
    view = apply_viewport(make_video_frame(IMAGE), Options(roi=roi))
    factor = view.compute_downscale_factor(10)
    height, width = view.get_luma(factor).shape
    assert (width, height) == (view.width // factor, view.height // factor)
    assert [plane.shape for plane in view.get_chroma(factor)] == [((height + 1) // 2, (width + 1) // 2)] * 2


def test_region_outside_the_upright_image_is_an_error():
    with pytest.raises(E2vtsError, match="outside the upright image of 64x96"):
        apply_viewport(ArrayImage(IMAGE), Options(rotate=90, roi=(70, 0, 20, 20)))
