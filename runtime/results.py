"""The runtime's result types."""

import datetime
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class Span(NamedTuple):
    """One word of a reading, with `start` and `end` as fractions of the crop's width."""

    text: str
    confidence: float
    start: float
    end: float

    def select_steps(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the word's rows of the crop's `probabilities` (time steps, classes)."""
        return probabilities[round(self.start * len(probabilities)) : round(self.end * len(probabilities))]


@dataclass(frozen=True)
class Reading:
    """The text of one crop, with a confidence from 0 to 1."""

    text: str
    confidence: float
    spans: tuple[Span, ...] = field(default=(), repr=False)
    """The words, if there are several."""

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-serializable `text` and `confidence`."""
        return {"text": self.text, "confidence": round(float(self.confidence), 3)}


@dataclass(eq=False)
class Word:
    """A located word or line, with a confidence from 0 to 1."""

    text: str
    confidence: float
    quad: np.ndarray
    """Four corners in the upright source's pixels, clockwise from the text's top left."""
    track: int | None = None
    """In video, the number of the word's track."""
    start: float | None = None
    """Seconds into the video at which the word appears."""
    end: float | None = None
    """Seconds into the video at which the word was last visible."""
    time: float | None = None
    """Seconds into the video of the frame that `quad` belongs to."""
    utc: float | None = None
    """On a live source, the Unix time of that frame."""
    crop: np.ndarray | None = field(default=None, repr=False)
    """The best crop of the word, as BGR pixels."""
    source: str | None = None
    """The file or URL, without credentials; None for an array."""
    pattern: str | None = None
    """The name of the pattern that the text matched."""
    parts: tuple["Word", ...] = field(default=(), repr=False)
    """The words of a line, if there are several."""

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-serializable record that `spot` prints."""
        record: dict[str, Any] = {
            "source": self.source,
            "text": self.text,
            "confidence": round(float(self.confidence), 3),
            "quad": [[round(x, 1), round(y, 1)] for x, y in self.quad.tolist()],
        }
        if self.pattern is not None:
            record["pattern"] = self.pattern
        if self.track is not None:
            record["track"] = int(self.track)
            record |= {name: round(float(getattr(self, name)), 3) for name in ("start", "end", "time")}
        if self.utc is not None:
            timestamp = datetime.datetime.fromtimestamp(self.utc, datetime.UTC)
            record["utc"] = timestamp.isoformat(timespec="milliseconds")
        return record
