"""A plain list of the words that appear in a video."""

import re
from pathlib import Path

from e2vts.runtime.io.files import read_text

from ..examples import ClipWords

SUFFIX = ".words.txt"


def read_clip_words(video: Path, labels: Path) -> ClipWords:
    """Read words separated by whitespace, semicolons, or commas that are not between digits."""
    return ClipWords(video, [word for word in re.split(r"[\s;]|(?<!\d),|,(?!\d)", read_text(labels)) if word])
