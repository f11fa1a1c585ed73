"""Drawing quads and their text."""

from collections.abc import Iterable

import cv2
import numpy as np

# Colors are BGR.
GREEN = (60, 220, 60)
RED = (60, 60, 240)
_BLACK = (0, 0, 0)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_annotations(
    image: np.ndarray, words: Iterable[tuple[np.ndarray, str]], color: tuple[int, int, int] = GREEN
) -> np.ndarray:
    """Return a copy of the BGR `image` with each (quad, text) of `words` outlined and labeled."""
    canvas = image.copy()
    scale = max(1.0, max(image.shape) / 1000)
    for quad, text in words:
        corners = np.rint(quad).astype(np.int32)
        cv2.polylines(canvas, [corners], True, color, round(1.5 * scale), cv2.LINE_AA)
        if text:
            (width, height), baseline = cv2.getTextSize(text, _FONT, 0.5 * scale, 1)
            x = max(0, min(int(corners[:, 0].min()), canvas.shape[1] - width))
            y = max(height, int(corners[:, 1].min()) - baseline)
            cv2.rectangle(canvas, (x, y - height), (x + width + 2, y + baseline), color, -1)
            cv2.putText(canvas, text, (x + 1, y), _FONT, 0.5 * scale, _BLACK, 1, cv2.LINE_AA)
    return canvas
