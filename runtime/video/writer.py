"""Writing H.264 video."""

from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np

from ..errors import E2vtsError
from ..imaging.transforms import resize_image

_TIME_BASE = Fraction(1, 30_000)  # Seconds per timestamp unit.


class VideoWriter:
    """A context manager that encodes frames to `path`. `frame_rate` is nominal: frames carry their times."""

    def __init__(self, path: Path, frame_rate: float = 30) -> None:
        try:
            self._container = av.open(f"file:{path}", "w")
            self._stream = self._container.add_stream(
                "libx264", round(frame_rate), {"preset": "veryfast", "crf": "23"}
            )
        except ValueError:
            raise E2vtsError(
                f"{path}: a video's name must end in a container suffix such as .mp4 or .mkv"
            ) from None
        self._stream.codec_context.time_base = self._stream.time_base = _TIME_BASE
        self._last_pts: int | None = None

    def write(self, image: np.ndarray, time: float) -> None:
        """Encode a BGR `image` at `time` seconds, resized to the size of the first one."""
        codec = self._stream.codec_context
        if self._last_pts is None:
            codec.width, codec.height = (side + side % 2 for side in image.shape[1::-1])
            self._last_pts = -1
        frame = av.VideoFrame.from_ndarray(resize_image(image, codec.width, codec.height), format="bgr24")
        frame.pts = self._last_pts = max(self._last_pts + 1, round(time / _TIME_BASE))
        frame.time_base = _TIME_BASE
        self._container.mux(self._stream.encode(frame))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            if self._last_pts is not None:
                self._container.mux(self._stream.encode())
