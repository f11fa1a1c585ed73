"""The tracker's settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackerConfig:
    """Confidences and correlations are at most 1. Values are empirical unless a field says otherwise."""

    min_correlation: float = 0.6
    """Template correlation at which a word counts as found."""
    strong_correlation: float = 0.85
    """Correlation that ends the search for a word, and that a lost word needs."""
    reacquisition_correlation: float = 0.75
    """Correlation that a lost word needs within a detected box."""
    refresh_correlation: float = 0.92
    """Below it, the template is captured again. Above it, slow changes add up until they are noticed."""
    min_change: float = 0.4
    """Local residual, in variances, that signals changed text; half of what a decimal point causes."""
    change_to_noise_ratio: float = 3.0
    """The threshold rises by this multiple of the word's typical residual."""
    max_noise_tolerance: float = 0.9
    """The limit of that rise, in variances, unless the word has become sharper or more blurred."""
    max_noise: float = 1.5
    """The residual up to which false alarms raise the threshold; a changed digit causes twice this."""
    edge_margin: float = 0.35
    """A box this many text heights from the frame's edge may be truncated; wider than a letter gap."""
    min_iou: float = 0.5
    """Intersection over union at which a detection and a track are the same box; ICDAR's criterion."""
    max_length_difference: float = 0.7
    """Text heights, about one character. A box that differs from its track by more is read."""
    min_length_gain: float = 0.25
    """Text heights, a narrow character. A settled word takes a detected box that is this much longer."""
    parallax: float = 0.7
    """Position error of a lost word, as a fraction of its predicted displacement."""
    unknown_speed: float = 1.2
    """Long sides of the frame per second that a word may move before its velocity is known."""
    lost_seconds: float = 2.0
    """A word that returns within this time keeps its track."""
    lost_frame_count: int = 3
    """Selected frames that must also pass, so that a slow board does not end tracks sooner."""
    max_missing_count: int = 2
    """If more words are lost at once, as blur causes, they wait for the postponed search."""
    legible_confidence: float = 0.05
    """Below it, a box is probably not text, and is read again only from a much better view."""
    reliable_confidence: float = 0.6
    """Two readings above it that exclude each other are two texts."""
    likely_confidence: float = 0.85
    """Above it, a word is read again only from a better view."""
    settled_confidence: float = 0.95
    """Above it, a word is read again only from a much better view, or when its pixels change."""
    confirmation_detection_count: int = 5
    """An uncommon word that is detected this often is read until two likely readings agree."""
    retry_confidences: tuple[float, float] = (0.1, 0.7)
    """A word that ends within this range is read once more, augmented."""
    min_cross_probability: float = 0.02
    """Probability of a text under another reading, below which they exclude each other."""
    better_view_ratio: float = 1.25
    """The gain in quality that makes a view much better."""
    similar_view_ratio: float = 0.88
    """A doubtful word is not read from a view whose quality is a lower fraction of the best one read."""
    max_snapshot_count: int = 2
    """The best unread views that a track keeps."""
    max_observation_count: int = 5
    """The best readings that a track keeps."""
    min_text_height: float = 6.0
    """Pixels; smaller boxes are not read."""
    max_rotation_search_count: int = 2
    """Illegible horizontal boxes per frame that are also read upside down."""
    fragment_seconds: float = 0.7
    """A part of a word that shows for less, before or after the whole, is taken to be an occlusion."""
