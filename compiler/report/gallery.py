"""An HTML page of an evaluation's worst failures."""

import heapq
import itertools
from pathlib import Path

from e2vts.models.evaluation.failures import Failure
from e2vts.runtime.io.files import write_atomically

from .html import encode_image_uri, render_page

_MAX_FAILURES = 120
"""Keeps the page, which embeds its images, to a few megabytes."""


class FailureGallery:
    """Keeps the `_MAX_FAILURES` failures with the highest severity."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, dict[str, str]]] = []
        self._counter = itertools.count()

    def add(self, failure: Failure) -> None:
        """Record `failure`; its image is rendered only if it is among the worst so far."""
        is_full = len(self._heap) >= _MAX_FAILURES
        if is_full and failure.severity <= self._heap[0][0]:
            return
        entry = {
            "name": failure.source,
            "label": failure.label,
            "read": failure.prediction,
            "image": encode_image_uri(failure.render_image()),
        }
        insert = heapq.heapreplace if is_full else heapq.heappush
        insert(self._heap, (failure.severity, -next(self._counter), entry))

    def write(self, path: Path) -> None:
        """Write the page atomically, with the worst failure first."""
        entries = [entry for *_, entry in sorted(self._heap, reverse=True)]
        write_atomically(path, render_page("gallery.html", failures=entries))
