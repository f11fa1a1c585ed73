"""The state of one word across frames."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..recognition.fusion import Posterior
from .template import Template

_MAX_LINK_COUNT = 8  # Rivals or successors that a track remembers, which bounds memory.


class Snapshot(NamedTuple):
    """A view of a word: its box and rectified BGR crop in the frame at `time` seconds."""

    quad: np.ndarray
    crop: np.ndarray
    time: float
    utc: float | None
    quality: float = 0.0
    """From `measure_quality`."""


class Observation(NamedTuple):
    """A view that has been read."""

    snapshot: Snapshot
    posterior: Posterior
    is_regrouped: bool = False
    """As in `BoxReading`."""


class Line(NamedTuple):
    """Tracks that formed a line of text, and their quads in the frame at `time` seconds."""

    tracks: list["Track"]
    quads: np.ndarray
    time: float
    utc: float | None


@dataclass(eq=False)
class Track:
    """One word. Times are in seconds, and positions in the pixels of the last selected frame."""

    number: int
    quad: np.ndarray
    """Measured if the word is visible, and otherwise predicted."""
    template: Template
    start: float
    end: float
    """The last time at which the whole word was found unchanged."""
    edge_quad: np.ndarray | None = None
    """Its first box, if that was at the frame's edge. It is then a word only if it never moves."""
    velocity: np.ndarray | None = None
    """Pixels per second relative to the scene, or None until it has been found a second time."""
    uncertainty: float = 0.0
    """Pixels by which `quad` may be wrong."""
    residual: float = 0.0
    """The peak residual of the template's last match, in variances."""
    noise: float = 0.0
    """A recent peak residual after which the text was read unchanged."""
    may_be_overlay: bool = True
    """False if it moved by more than its height within the frame when it was last located."""
    missed_frame_count: int = 0
    detection_count: int = 1
    is_regrouped: bool = False
    """Whether its box was split from a detected one or joined from several, so that no detection matches."""
    is_replaced: bool = False
    """Whether another text has taken its position."""
    is_open: bool = True
    record_number: int | None = None
    """The `track` of its early record, which a final one must then update."""
    is_rejected: bool = False
    """Whether it has ended without a record."""
    observations: list[Observation] = field(default_factory=list)
    snapshots: list[Snapshot] = field(default_factory=list)
    """The best unread views, best first."""
    read_quality: float = 0.0
    """The quality of the best view that has been read."""
    text: str = ""
    confidence: float = 0.0
    rivals: list["Track"] = field(default_factory=list)
    """Tracks of the same pixels, which the detector sometimes boxes differently."""
    successors: list["Track"] = field(default_factory=list)
    """Tracks that took this one's position, or whose position it took."""
    line: Line | None = None
    """The longest line that it has been part of."""

    @property
    def is_visible(self) -> bool:
        return self.missed_frame_count == 0

    @property
    def is_truncated(self) -> bool:
        return self.edge_quad is not None

    @property
    def best_snapshot(self) -> Snapshot:
        """The view that supports `text` best."""
        return max(self.observations, key=lambda item: item.posterior.compute_probability(self.text)).snapshot

    def link_rival(self, other: "Track") -> None:
        """Record that this track and `other` are visible in the same pixels."""
        self.rivals = [*self.rivals, other][-_MAX_LINK_COUNT:]
        other.rivals = [*other.rivals, self][-_MAX_LINK_COUNT:]

    def link_successor(self, other: "Track") -> None:
        """Record that this track began where `other` was lost."""
        self.successors = [*self.successors, other][-_MAX_LINK_COUNT:]
        other.successors = [*other.successors, self][-_MAX_LINK_COUNT:]

    def unlink(self) -> None:
        """Drop the references that would otherwise chain every track of a video together."""
        self.line = None
        self.rivals = []
        self.successors = []
        self.snapshots = []

    def add_observation(
        self, observation: Observation, max_count: int, fuse: Callable[[list[Posterior]], tuple[str, float]]
    ) -> None:
        """Keep the `max_count` most confident observations, and fuse them into `text` and `confidence`."""
        observations = sorted([*self.observations, observation], key=lambda item: -item.posterior.confidence)
        self.observations = observations[:max_count]
        self.is_regrouped |= observation.is_regrouped
        self.read_quality = max(self.read_quality, observation.snapshot.quality)
        self.text, self.confidence = fuse([item.posterior for item in self.observations])
