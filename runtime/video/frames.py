"""A decoded video frame as an `ImageView`, which converts only the pixels that are requested."""

import functools
import math

import av
import cv2
import numpy as np

from ..geometry.regions import Region
from ..imaging.transforms import resize_image
from ..imaging.views import ImageView
from ..kernels.planes import downscale_plane

_PLANAR_FORMATS = {f"yuv{range_}{sampling}p" for range_ in ("", "j") for sampling in (420, 422, 444)}
_ROTATE_CODES = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG.
_BT709 = 1  # FFmpeg's AVCOL_SPC_BT709.


@functools.cache
def _build_yuv_to_bgr_matrix(is_full_range: bool, is_bt709: bool) -> np.ndarray:
    """Return the (3, 4) affine transform of ITU-R BT.709 or BT.601, for 8-bit samples."""
    red, blue = (0.2126, 0.0722) if is_bt709 else (0.299, 0.114)
    green = 1 - red - blue
    u_to_blue = 2 * (1 - blue)
    v_to_red = 2 * (1 - red)
    matrix = np.array(
        [[1, u_to_blue, 0], [1, -blue * u_to_blue / green, -red * v_to_red / green], [1, 0, v_to_red]]
    )
    matrix *= 1 if is_full_range else np.array([255 / 219, 255 / 224, 255 / 224])
    return np.column_stack([matrix, -matrix @ (0 if is_full_range else 16, 128, 128)])


def downscale_padded_plane(plane: np.ndarray, width: int, factor: int) -> np.ndarray:
    """Return the first `width` columns of a contiguous uint8 `plane`, box-filtered by `factor`."""
    if factor == 1:
        return np.ascontiguousarray(plane[:, :width])
    output = np.empty((len(plane) // factor, width // factor), np.uint8)
    downscale_plane(plane, factor, np.empty(output.shape[1] * factor, np.uint16), output)
    return output


class VideoFrame(ImageView):
    """An upright, deinterlaced view of `decoded`.

    Args:
        decoded: A frame in any pixel format.
        time: Seconds from the start of the video.
        rotation: Counterclockwise degrees that make the frame upright; by default the frame's own.

    Attributes:
        utc: The Unix time of capture, on a live source.
    """

    def __init__(self, decoded: av.VideoFrame, time: float, rotation: int | None = None) -> None:
        self.time = time
        self.utc: float | None = None
        self._decoded = decoded
        self._quarter_turns = round((decoded.rotation if rotation is None else rotation) / 90) % 4
        self.width, self.height = self._rotate_size(decoded.width, decoded.height)
        self._luma_by_factor: dict[int, np.ndarray] = {}

    def _rotate_size(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self._quarter_turns % 2 else (width, height)

    def _rotate_upright(self, image: np.ndarray) -> np.ndarray:
        return cv2.rotate(image, _ROTATE_CODES[self._quarter_turns]) if self._quarter_turns else image

    @functools.cached_property
    def _planes(self) -> list[tuple[np.ndarray, int]]:
        """The Y, U and V planes with their row padding, each with its width without padding."""
        is_interlaced = self._decoded.interlaced_frame
        if self._decoded.format.name not in _PLANAR_FORMATS:
            self._decoded = self._decoded.reformat(format="yuv420p", threads=1)
        planes = []
        for plane in self._decoded.planes:
            content = memoryview(plane)
            rows = np.frombuffer(content, np.uint8, plane.height * plane.line_size).reshape(plane.height, -1)
            # The two fields were captured at different times, so only one is used.
            planes.append((cv2.resize(rows[::2], rows.shape[::-1]) if is_interlaced else rows, plane.width))
        return planes

    @functools.cached_property
    def _yuv_to_bgr_matrix(self) -> np.ndarray:
        is_full_range = self._decoded.color_range == _FULL_RANGE or "j" in self._decoded.format.name
        return _build_yuv_to_bgr_matrix(is_full_range, self._decoded.colorspace == _BT709)

    def get_luma(self, factor: int) -> np.ndarray:
        """Return the Y plane, downscaled by `factor`. The result is cached."""
        if factor not in self._luma_by_factor:
            self._luma_by_factor[factor] = self._rotate_upright(
                downscale_padded_plane(*self._planes[0], factor)
            )
        return self._luma_by_factor[factor]

    def get_chroma(self, factor: int) -> list[np.ndarray]:
        """Return the U and V planes, at half the size of `get_luma(factor)`, rounded up."""
        size = [(side // factor + 1) // 2 for side in (self._decoded.width, self._decoded.height)]
        planes = (downscale_padded_plane(*plane, factor) for plane in self._planes[1:])
        return [self._rotate_upright(resize_image(plane, *size)) for plane in planes]

    def crop_and_resize(self, region: Region, width: int, height: int) -> np.ndarray:
        """Return `region` as uint8 BGR pixels of shape (height, width, 3)."""
        left, top, right, bottom = region
        frame_width, frame_height = self.width, self.height
        for _ in range(self._quarter_turns):
            left, top, right, bottom = frame_height - bottom, left, frame_height - top, right
            frame_width, frame_height = frame_height, frame_width
        channels = []
        for rows, column_count in self._planes:
            x_scale, y_scale = column_count / frame_width, len(rows) / frame_height
            crop = rows[
                int(top * y_scale) : math.ceil(bottom * y_scale),
                int(left * x_scale) : math.ceil(right * x_scale),
            ]
            channels.append(resize_image(crop, *self._rotate_size(width, height)))
        return self._rotate_upright(cv2.transform(cv2.merge(channels), self._yuv_to_bgr_matrix))

    def to_bgr(self) -> np.ndarray:
        """Return the whole frame as uint8 BGR pixels of shape (height, width, 3)."""
        return self.crop_and_resize(self.bounds, self.width, self.height)
