"""Saving word crops as training data."""

import itertools
from pathlib import Path

from ..imaging.codec import write_image
from ..results import Word
from .files import has_unterminated_line


class CropWriter:
    """Adds word images to `directory` and lists them in its `gt.txt`, which `e2vts train` reads."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._list_path = directory / "gt.txt"
        paths = (directory / f"word_{number:06}.png" for number in itertools.count(1))
        self._unused_paths = (path for path in paths if not path.exists())

    def write(self, word: Word) -> None:
        """Save the crop and text of `word`. A word without a crop is skipped."""
        if word.crop is None:
            return
        path = next(self._unused_paths)
        write_image(path, word.crop)
        separator = "\n" if has_unterminated_line(self._list_path) else ""
        with self._list_path.open("a", encoding="utf-8") as file:
            file.write(f"{separator}{path.name}\t{word.text}\n")
