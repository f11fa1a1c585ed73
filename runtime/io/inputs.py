"""Processing the inputs that a user names: images, videos, directories and streams."""

import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from ..errors import E2vtsError
from ..imaging.codec import read_image_view
from ..imaging.views import ImageView
from ..options import Options
from ..results import Word
from ..spotter import Spotter
from .files import list_visible_files
from .media import FFMPEG_SUFFIXES, IMAGE_SUFFIXES, is_image, is_still

if TYPE_CHECKING:
    from ..video.pipeline import FrameObserver


def expand_input_paths(inputs: Sequence[str]) -> list[str]:
    """Replace each directory in `inputs` by the images and videos below it, if it has any."""
    suffixes = IMAGE_SUFFIXES | FFMPEG_SUFFIXES
    locations = []
    for location in inputs:
        files = list_visible_files(Path(location)) if os.path.isdir(location) else []
        locations += [str(file) for file in files if file.suffix.lower() in suffixes] or [location]
    return locations


def spot_input(
    spotter: Spotter,
    location: str,
    stop: threading.Event | None = None,
    observer: "FrameObserver | None" = None,
) -> Iterator[Word]:
    """Return the words of one location from `expand_input_paths`. `stop` and `observer` apply to video."""
    if os.path.isdir(location):
        raise E2vtsError(f"{location}: holds no images or videos")
    if not is_still(location):
        return spotter.spot_video(location, stop=stop, observer=observer)
    try:
        return iter(_spot_still(spotter, location))
    except (MemoryError, cv2.error) as error:
        if isinstance(error, cv2.error) and error.code != cv2.Error.StsNoMem:
            raise
    # Raised outside the handler, whose traceback would keep the pixels in memory for the next input.
    raise E2vtsError(f"{location}: out of memory; reduce the image")


def read_still(path: Path, options: Options) -> ImageView:
    """Decode a file for which `is_still` holds, within the limit of `options.memory_mb`."""
    if is_image(path) or path.suffix.lower() == ".gif":
        return read_image_view(path, options.memory_mb)
    from ..video.sources.file import FileSource  # A bundle's Pillow decodes neither AVIF nor HEIC.

    frame, *_ = FileSource(str(path), options, threading.Event()).read_frames()
    return frame


def _spot_still(spotter: Spotter, location: str) -> list[Word]:
    with spotter.stats.measure_stage("decode"):
        view = read_still(Path(location), spotter.options)
    # PNG's costs stand for those of every format but JPEG.
    codec = "jpeg" if Path(location).suffix.lower() in (".jfif", ".jpeg", ".jpg") else "png"
    quantities = {f"{codec}_pixels": view.bounds.area, f"{codec}_bits": 8 * os.path.getsize(location)}
    spotter.stats.count_work("decode", **quantities)
    return spotter.spot_view(view, source=location)
