"""Stages I and II as the paper writes them, in plain OpenCV and NumPy."""

import cv2
import numpy as np


def downscale_plane(plane, factor):
    height, width = (side // factor for side in plane.shape)
    return cv2.resize(
        plane[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA
    )


def compute_laplacian_variance(plane):
    return cv2.Laplacian(plane, cv2.CV_64F)[1:-1, 1:-1].var()


def compute_mean_fft_magnitude(plane):
    return np.abs(np.fft.fft2(plane)).mean()


def compute_edge_projections(luma, chroma, high):
    edges = cv2.Canny(luma, high // 2, high)
    for plane in chroma:
        upscaled = cv2.resize(
            cv2.Canny(plane, high // 2, high), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST
        )
        edges |= upscaled[: edges.shape[0], : edges.shape[1]]
    closed = cv2.morphologyEx(edges, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    return closed.sum(0) // 255, closed.sum(1) // 255
