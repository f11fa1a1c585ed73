"""Groups of correlated examples, which a split must keep on one side."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence

from .examples import Example, Scene, WordImage

_AUGMENTED_COPY = re.compile(r"(_[a-z]{3,4})?\.rf\.\w+$", re.IGNORECASE)
"""The suffix that Roboflow gives each exported copy of an image."""
_FRAME = re.compile(r"(.+)(?:_\d{6}|_(?:mp4|mov|avi)-\d+)|(.*frame)[_-]?\d+", re.IGNORECASE)
"""The names that `e2vts label`, CVAT, Roboflow and common FFmpeg commands give to frames."""
_CROP_INDEX = re.compile(r"(?<=.)_(crop_)?\d+$")
_MAX_WORDS_PER_PHOTO = 300
"""With more words, a common prefix belongs to a counter such as `word_1`, and not to a photo."""


def assign_groups(scenes: Sequence[Scene], words: Sequence[WordImage]) -> None:
    """Set the `group` of examples from files: the clip of a frame, and the photo that a word was cut from."""
    for scene in scenes:
        scene.group = _get_scene_group(scene.name.rpartition(".")[0])
    stems = [word.name.rpartition(".")[0] for word in words]
    prefixes = [_CROP_INDEX.sub("", stem) for stem in stems]
    counts = Counter(prefixes)
    for word, stem, prefix in zip(words, stems, prefixes, strict=True):
        is_crop = counts[prefix] <= _MAX_WORDS_PER_PHOTO and prefix != "word"
        word.group = _get_scene_group(prefix) if is_crop else stem


def select_held_out_groups(examples: Sequence[Example], one_in: int) -> set[str]:
    """Select about one group in `one_in` by a hash, which is stable when files are added or moved.

    The largest groups stay in training as far as is needed to keep half of the examples there.
    """
    sizes = Counter(example.group for example in examples)
    held_out = set()
    remaining_count = len(examples) // 2
    for group in sorted(sizes, key=lambda group: (sizes[group], group)):
        if (
            zlib.crc32(group.encode(errors="surrogateescape")) % one_in == 0
            and sizes[group] <= remaining_count
        ):
            held_out.add(group)
            remaining_count -= sizes[group]
    return held_out


def _get_scene_group(stem: str) -> str:
    stem = _AUGMENTED_COPY.sub("", stem)
    frame = _FRAME.fullmatch(stem)
    return (frame[1] or frame[2]) if frame else stem
