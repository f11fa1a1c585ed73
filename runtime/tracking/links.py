"""Links between tracks that may be one word, or that follow each other at one position."""

from collections.abc import Sequence

import numpy as np

from ..geometry.lines import group_into_lines
from ..text.normalization import is_fragment
from ..video.scheduler import SelectedFrame
from .association import MIN_OVERLAP, compute_overlaps, find_nearby
from .config import TrackerConfig
from .localization import stack_quads
from .track import Line, Track


def link_new_tracks(started: Sequence[Track], older: Sequence[Track], config: TrackerConfig) -> None:
    """Link each of the `started` tracks to the `older` ones at its position, and mark those it replaces."""
    is_overlapping = compute_overlaps(stack_quads(started), stack_quads(older)) > MIN_OVERLAP
    _, is_near = find_nearby(stack_quads(started), older)
    for index, other_index in np.argwhere(is_overlapping | is_near).tolist():
        track, other = started[index], older[other_index]
        is_part = is_fragment(track.text, other.text)
        if not is_overlapping[index, other_index]:
            if not other.is_visible and (is_part or is_fragment(other.text, track.text)):
                track.link_successor(other)
        elif other.is_truncated:
            other.is_replaced = True
        elif other.is_visible:
            track.link_rival(other)
        elif min(track.confidence, other.confidence) >= config.legible_confidence:
            track.link_successor(other)
            other.is_replaced |= track.confidence >= config.reliable_confidence and not is_part


def link_returned_tracks(tracks: Sequence[Track]) -> None:
    """Make rivals of a track and its successor, or one of equal text, if both are in the same pixels."""
    first_by_text: dict[str, Track] = {}
    for track in tracks:
        if not track.is_visible:
            continue
        twin = first_by_text.setdefault(track.text, track)
        for other in [*track.successors, twin] if track.text and twin is not track else track.successors:
            is_new = other.is_open and other.is_visible and other not in track.rivals
            if is_new and compute_overlaps(track.quad[None], other.quad[None])[0, 0] > MIN_OVERLAP:
                track.link_rival(other)


def link_lines(tracks: Sequence[Track], frame: SelectedFrame) -> None:
    """Record in each visible track its line of text in `frame`, unless it has been in a longer one."""
    tracks = [track for track in tracks if track.is_visible and (track.text or track.is_truncated)]
    quads = stack_quads(tracks)
    for indices in group_into_lines(quads):
        line = Line([tracks[index] for index in indices], quads[indices], frame.time, frame.utc)
        for track in line.tracks:
            if track.line is None or len(track.line.tracks) <= len(indices):
                track.line = line


def merge_into_successor(track: Track) -> bool:
    """Extend an open track that replaced the closed `track` through a misreading. Return if there is one."""
    for other in track.successors if track.record_number is None else ():
        if other.is_open and other.start >= track.end and other.text.lower() == track.text.lower():
            other.start = track.start
            track.is_rejected = True
            track.unlink()
            return True
    return False
