import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from e2vts.runtime import E2vtsError
from e2vts.runtime.imaging import codec, transforms
from e2vts.runtime.imaging.codec import read_image, read_image_view

PIXELS = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8), (64, 48))


def make_png_header(width, height):
    content = bytearray(cv2.imencode(".png", PIXELS)[1])
    content[16:24] = struct.pack(">II", width, height)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return io.BytesIO(content)


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_oversized_image_is_rejected_from_its_header(side):
    with pytest.raises(E2vtsError, match="160 megapixels"):
        read_image(make_png_header(side, side))


def test_limit_follows_the_memory_of_the_board():
    with pytest.raises(E2vtsError, match=r"8000x6000 .* 40 megapixels that fit in memory"):
        read_image_view(make_png_header(8000, 6000), memory_mb=512)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["small.jpg", "large.jpg", "a.png", "a.tif", "a.webp"])
def test_exif_orientation_matches_pillow(tmp_path, monkeypatch, orientation, name):
    monkeypatch.setattr(codec, "_MIN_DIRECT_JPEG_PIXELS", 1 if name == "large.jpg" else 10**9)
    monkeypatch.setattr(transforms, "_STRIP_PIXELS", 64 * 7)
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PIXELS).save(tmp_path / name, exif=exif)
    with Image.open(tmp_path / name) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))[..., ::-1]
    np.testing.assert_allclose(read_image(tmp_path / name), expected.astype(int), atol=1)


def test_truncated_large_jpeg_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(codec, "_MIN_DIRECT_JPEG_PIXELS", 1)
    (tmp_path / "a.jpg").write_bytes(cv2.imencode(".jpg", PIXELS)[1].tobytes()[:-300])
    with pytest.raises(E2vtsError, match="truncated"):
        read_image(tmp_path / "a.jpg")


def test_all_strips_are_composited_onto_the_same_background(tmp_path, monkeypatch):
    monkeypatch.setattr(transforms, "_STRIP_PIXELS", 8)
    rgba = np.zeros((4, 8, 4), np.uint8)
    rgba[2, :4, 3] = 255
    Image.fromarray(rgba).save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png")[..., 0], 255 - rgba[..., 3])


MEASURE_PEAK_GROWTH = """
import pathlib, re, sys, PIL.Image
from e2vts.runtime import Options
from e2vts.runtime.imaging.codec import read_image_view
from e2vts.runtime.imaging.viewport import apply_viewport
def read_peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
before = read_peak_bytes()
view = read_image_view(pathlib.Path(sys.argv[1]))
apply_viewport(view, Options(rotate=90, roi=(0, 0, 500, 500))).get_luma(1)
print(read_peak_bytes() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("name", "channel_count", "max_bytes_per_pixel"), [("a.jpg", 3, 4), ("a.png", 4, 8.5)]
)
def test_large_image_is_decoded_without_full_size_copies(tmp_path, name, channel_count, max_bytes_per_pixel):
    cv2.imwrite(str(tmp_path / name), np.full((4000, 4000, channel_count), 200, np.uint8))
    growth = int(subprocess.check_output([sys.executable, "-c", MEASURE_PEAK_GROWTH, tmp_path / name]))
    assert growth < max_bytes_per_pixel * 4000 * 4000
