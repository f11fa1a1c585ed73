"""Model input and output specifications. Checkpoints and manifests store their fields by name."""

import functools
import string
from dataclasses import dataclass
from typing import Literal

PRINTABLE_ASCII = string.digits + string.ascii_letters + string.punctuation
UNKNOWN_CHARACTER = "\ufffd"
"""In an alphabet, the class of every character that the alphabet lacks."""
FIRST_PLACEHOLDER = 0xF0000
"""The code point, in a private use area, that stands for the first of a recognizer's `long_entries`."""


@dataclass(frozen=True)
class DetectorSpec:
    """A detector takes uint8 BGR pixels, (N, H, W, 3), and normalises them itself."""

    decoder: Literal["east", "grid", "db"]
    threshold: float = 0.5
    """Score above which a cell is text."""
    min_score: float = 0.7
    """Mean score that a box needs."""
    cell_offset: float = 2.0
    """Pixels from a cell's corner to the point that its distances start from."""
    side_multiple: int = 32
    """The input's width and height are multiples of this many pixels."""
    first_look: int = 640
    """Long side of the first pass in pixels. In an image, a DB or grid model gets no higher scale."""

    def get_reference_shape(self) -> tuple[int, int, int, int]:
        """Return the shape of the input at which costs are quoted."""
        return 1, 384, 640, 3


@dataclass(frozen=True)
class RecognizerSpec:
    """A recognizer takes floats, (N, C, height, W), and gives CTC scores with blank at 0."""

    alphabet: str = PRINTABLE_ASCII
    height: int = 32
    width: int | None = None
    """A fixed width that every crop is stretched to; None follows the crop's shape."""
    width_scale: float = 1.0
    """Factor on a crop's aspect ratio. A model that reads compressed text costs that much less."""
    extra_width: int = 24
    """Added to every crop's width, so that condensed words get enough time steps."""
    pad_to: int = 0
    """Narrower inputs are padded with zeros to this width."""
    colour: Literal["bgr", "grey"] = "bgr"
    normalisation: Literal["standardise", "signed"] = "standardise"
    interpolation: Literal["linear", "cubic"] = "linear"
    probabilities: bool = False
    """Whether the output is already softmaxed."""
    margin: float = 0.08
    """Context around a detected box, as a fraction of its height."""
    long_entries: str = ""
    """The classes of several code points, one a line. `alphabet` holds a placeholder for each."""
    end_margin: float = 0.0
    """Further context at both ends of a word, where a detector's box often cuts a character; as `margin`."""
    is_word_model: bool = False
    """Whether it is trained on words, so that a space only separates those that a detector has joined."""

    @property
    def reads_spaces(self) -> bool:
        """Whether the model has a class for a space."""
        return " " in self.alphabet

    @property
    def reads_lines(self) -> bool:
        """Whether the model is made for whole lines of text."""
        return self.reads_spaces and not self.is_word_model

    @functools.cached_property
    def entries(self) -> tuple[str, ...]:
        """The text of each class but the blank."""
        texts = self.long_entries.split("\n") if self.long_entries else []
        by_placeholder = {chr(FIRST_PLACEHOLDER + index): text for index, text in enumerate(texts)}
        return tuple(by_placeholder.get(character, character) for character in self.alphabet)

    def get_reference_shape(self) -> tuple[int, int, int, int]:
        """Return the shape of the input at which costs are quoted: a word with an aspect ratio of 4."""
        width = self.width or max(self.pad_to + 16, 4 * self.height)
        return 1, 1 if self.colour == "grey" else 3, self.height, width
