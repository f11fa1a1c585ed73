"""The types of labeled examples."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from e2vts.runtime.geometry.quads import make_empty_quads
from e2vts.runtime.imaging.codec import read_image
from e2vts.runtime.video.sources.file import read_all_frames

IGNORED = "###"
"""The text of a "don't care" region, which is excluded from losses and scores."""
UNTRANSCRIBED = ""
"""The text of a box without a transcription, which serves only detectors."""
PREVIEW_SUFFIX = ".preview"
"""Data sets exclude files whose stem ends with this."""


@dataclass
class Example:
    """An image, as a file or as a BGR array."""

    source: Path | np.ndarray
    title: str = field(default="generated", kw_only=True)
    """The name of an example that is not a file."""
    group: str = field(default="", kw_only=True)
    """Shared by correlated examples, which a split keeps on one side. By default it is the name."""

    def __post_init__(self) -> None:
        self.group = self.group or self.name

    def load_image(self) -> np.ndarray:
        """Return the BGR image (H, W, 3); a file is decoded on every call."""
        return read_image(self.source) if isinstance(self.source, Path) else self.source

    @property
    def name(self) -> str:
        return self.source.name if isinstance(self.source, Path) else self.title

    @property
    def directory(self) -> Path | None:
        return self.source.parent if isinstance(self.source, Path) else None


@dataclass
class Scene(Example):
    """An image with the quads (N, 4, 2) of its words, in pixels, and their N texts."""

    quads: np.ndarray = field(default_factory=make_empty_quads)
    texts: list[str] = field(default_factory=list)

    @classmethod
    def from_words(
        cls, image: Path | np.ndarray, words: list[tuple[np.ndarray, str]], title: str = "generated"
    ) -> Scene:
        quads = np.array([quad for quad, _ in words], np.float32).reshape(-1, 4, 2)
        return cls(image, quads, [text for _, text in words], title=title)

    @property
    def is_scored(self) -> np.ndarray:
        """A boolean mask (N,) of the words that are not `IGNORED`."""
        return np.array([text != IGNORED for text in self.texts], bool)

    def mask_truncated_words(self) -> Scene:
        """Return a copy in which words that extend beyond the image are `IGNORED`."""
        inside = ((self.quads >= 0) & (self.quads <= self.load_image().shape[1::-1])).all((1, 2))
        texts = [
            text if is_inside else IGNORED
            for text, is_inside in zip(self.texts, np.asarray(inside), strict=True)
        ]
        return Scene(self.source, self.quads, texts)


@dataclass
class WordImage(Example):
    """A crop of one word."""

    text: str


_MIN_FRAME_STEP = 5
"""Frames between the scenes sampled from a clip, since closer ones are nearly identical."""


_MAX_SCENES_PER_CLIP = 200
"""Approximate limit, which bounds the memory of decoded frames."""


class TrackAnnotation(NamedTuple):
    """One word in one frame: the ID of its track, its quad (4, 2) and its text."""

    track: str
    quad: np.ndarray
    text: str


class ClipWords(NamedTuple):
    """A video, and the words that appear somewhere in it."""

    video: Path
    words: list[str]


@dataclass
class Clip:
    """A video with labels."""

    video: Path
    frames: dict[int, list[TrackAnnotation]] = field(default_factory=dict)
    """The annotations by zero-based frame index."""

    def iter_scenes(self) -> Iterator[Scene]:
        """Yield evenly spaced labeled frames, which form one group."""
        step = max(_MIN_FRAME_STEP, len(self.frames) // _MAX_SCENES_PER_CLIP)
        for index, frame in enumerate(read_all_frames(self.video)):
            if index % step == 0 and index in self.frames:
                words = [(quad, text) for _, quad, text in self.frames[index]]
                scene = Scene.from_words(frame.to_bgr(), words, f"{self.video.name}, frame {index}")
                scene.group = self.video.stem
                yield scene
