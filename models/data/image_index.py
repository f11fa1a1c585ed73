"""Finding the image that a label refers to."""

import os
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import PIL.Image
from PIL.ExifTags import Base as ExifTag

from e2vts.runtime.errors import E2vtsError, format_error_line

_TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)
"""The EXIF orientations that exchange width and height."""


class ImageIndex:
    """A set of image files, searchable by name."""

    def __init__(self, images: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for image in images:
            self._by_stem[unicodedata.normalize("NFC", image.stem)].append(image)

    def get_by_stem(self, stem: str) -> list[Path]:
        return self._by_stem.get(unicodedata.normalize("NFC", stem), [])  # macOS decomposes file names.

    def find_by_stem(self, stem: str, label_path: Path) -> Path:
        """Return the image named `stem` that the per-image label file `label_path` belongs to."""
        candidates = self.get_by_stem(stem)
        if not candidates:
            raise E2vtsError(f"{label_path}: no image named {stem} goes with these labels")
        # YOLO mirrors `images/SUBSET` as `labels/SUBSET`.
        parts = ["images" if part == "labels" else part for part in label_path.parent.parts]
        mirrored = [image for image in candidates if image.parent == Path(*parts)]
        return _select_nearest(mirrored or candidates, label_path, PurePosixPath())

    def find_by_name(self, name: str, label_path: Path) -> Path | None:
        """Return the image that `label_path` calls `name`, a path that may come from another machine."""
        relative = PurePosixPath(re.sub(r"\\+", "/", name))
        # PPOCRLabel's names start with the label file's own directory.
        bases = [label_path.parent, Path(os.path.normpath(label_path.parent / os.pardir))]
        for base in bases:
            if os.path.isfile(base / relative):
                return Path(os.path.normpath(base / relative))
        candidates = self.get_by_stem(relative.stem)
        directories = [Path(os.path.normpath(base / relative.parent)) for base in bases]
        if relative.parent.name and (existing := list(filter(os.path.isdir, directories))):
            candidates = [image for image in candidates if image.parent in existing]
        return _select_nearest(candidates, label_path, relative) if candidates else None


def _select_nearest(images: list[Path], label_path: Path, name: PurePosixPath) -> Path:
    """Return the image whose path ends most like `name`; among those, the nearest to `label_path`."""

    def compute_rank(image: Path) -> tuple[int, int]:
        pairs = zip(reversed(image.parts), reversed(name.parts), strict=False)
        suffix_length = [*(first == second for first, second in pairs), False].index(False)
        common_count = len(set(image.parents) & set(label_path.parents))
        return suffix_length, common_count + (image.parent == label_path.parent)

    best = max(map(compute_rank, images))
    nearest = [image for image in images if compute_rank(image) == best]
    if len(nearest) > 1:
        raise E2vtsError(f"{label_path}: could belong to {nearest[0]} or to {nearest[1]}")
    return nearest[0]


def read_image_size(path: Path) -> tuple[int, int]:
    """Return the width and height of the upright image in `path`, without decoding its pixels."""
    try:
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(path) as image:
            # The PNG reader's own `getexif` would decode the pixels.
            orientation = PIL.Image.Image.getexif(image).get(ExifTag.Orientation)
            is_transposed = orientation in _TRANSPOSING_ORIENTATIONS and image.format != "TIFF"
            return (image.height, image.width) if is_transposed else image.size
    except (OSError, ValueError, PIL.Image.DecompressionBombError) as error:
        raise E2vtsError(f"{path}: not a readable image ({format_error_line(error)})") from None
