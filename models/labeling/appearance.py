"""Comparison of word crops by their pixels."""

import cv2
import numpy as np

_DESCRIPTOR_SIZE = (32, 8)  # Width and height in pixels; coarse enough to tolerate a small shift.


def compute_descriptor(crop: np.ndarray) -> np.ndarray:
    """Return a zero-mean unit vector for a BGR `crop`. The dot product of two is their correlation."""
    patch = (
        cv2.resize(crop[..., 1], _DESCRIPTOR_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32).ravel()
    )
    patch -= patch.mean()
    return patch / (np.linalg.norm(patch) + 1e-6)
