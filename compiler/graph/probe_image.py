"""An image of one word, from which importers infer what a model's outputs mean."""

import cv2
import numpy as np

_WORD = "EXIT"


def render_probe_image(height: int, width: int, text_height: int) -> np.ndarray:
    """Return uint8 (`height`, `width`, 3): a centered black word, `text_height` pixels high, on white."""
    image = np.full((height, width, 3), 255, np.uint8)
    thickness = max(1, text_height // 8)
    scale = cv2.getFontScaleFromHeight(cv2.FONT_HERSHEY_SIMPLEX, text_height, thickness)
    (text_width, _), _ = cv2.getTextSize(_WORD, cv2.FONT_HERSHEY_SIMPLEX, scale, thickness)
    origin = ((width - text_width) // 2, (height + text_height) // 2)
    return cv2.putText(
        image, _WORD, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (0, 0, 0), thickness, cv2.LINE_AA
    )
