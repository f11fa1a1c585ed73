"""Conversion of labeling tools' shapes and classes to scenes."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.geometry.quads import as_float32, make_axis_aligned_quad, rotate_corner_order

from ..examples import IGNORED, UNTRANSCRIBED, Scene
from ..image_index import read_image_size

TEXT_KEY = re.compile(r"(.*[ _-])?(text|transcription|transcript)|utf8_string", re.IGNORECASE)
"""The name of an attribute that holds a shape's transcription."""
_TEXT_CLASS = re.compile(r"(?<![a-z])(text|word|handwrit|ocr)", re.IGNORECASE)
_IGNORED_CLASS = re.compile(r"ignore|illegible|(do.?not|don.?t).?care|###", re.IGNORECASE)


class Shape(NamedTuple):
    """A labeled region: its quad (4, 2) in pixels, and its transcription and class if it has them."""

    quad: np.ndarray
    text: str | None = None
    class_name: str = "text"


def order_clockwise(points: np.ndarray) -> np.ndarray:
    """Return the quad `points` (4, 2) in clockwise order; a reversed quad starts at its top left."""
    first = points[2] - points[0]
    second = points[3] - points[1]
    if first[0] * second[1] >= first[1] * second[0]:
        return points
    return rotate_corner_order(points[::-1], int(np.argmin(points[::-1].sum(1))))


def convert_polygon(coordinates: ArrayLike, *, is_ordered: bool = False) -> np.ndarray:
    """Return the clockwise quad (4, 2) of a polygon, or of a rectangle given by two opposite corners.

    A polygon of other than four points becomes its smallest enclosing rectangle. The quad reads from left to
    right, unless `is_ordered` says that four points start at the text's own top left.
    """
    points = as_float32(coordinates).reshape(-1, 2)
    if len(points) > 4 and (points[0] == points[-1]).all():
        points = points[:-1]
    if len(points) < 2 or not np.isfinite(points).all():
        raise ValueError(f"a shape needs at least 2 finite points, not {points.tolist()}")
    if len(points) == 2:
        return make_axis_aligned_quad(*points.min(0), *points.max(0))
    if len(points) == 4 and is_ordered:
        return order_clockwise(points)
    if len(points) != 4 or not cv2.isContourConvex(points):
        points = cv2.boxPoints(cv2.minAreaRect(points))
    rotations = [rotate_corner_order(order_clockwise(points), turns) for turns in range(4)]
    directions = np.array([quad[1] + quad[2] - quad[0] - quad[3] for quad in rotations])
    return rotations[int(np.abs(np.arctan2(directions[:, 1], directions[:, 0])).argmin())]


def rotate_quad(quad: np.ndarray, degrees: float, pivot: np.ndarray) -> np.ndarray:
    """Rotate `quad` clockwise about the point `pivot`."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return as_float32((quad - pivot) @ np.array([[cos, sin], [-sin, cos]]) + pivot)


def select_text_classes(class_names: Iterable[str], label_path: Path) -> dict[str, str]:
    """Map each class that marks text to the text of its untranscribed shapes; other classes are objects.

    A single class is text whatever its name. Among several, the name must say so.
    """
    names = sorted(set(class_names))
    ignored = {name: IGNORED for name in names if _IGNORED_CLASS.search(name)}
    names = [name for name in names if name not in ignored]
    text_names = names if len(names) == 1 else list(filter(_TEXT_CLASS.search, names))
    if names and not text_names:
        raise E2vtsError(
            f"{label_path}: cannot tell which of the classes {names[:8]} are text; "
            "put 'text' or 'word' in the names of those that are"
        )
    return ignored | dict.fromkeys(text_names, UNTRANSCRIBED)


def build_scenes(shapes_by_image: Sequence[tuple[Path, list[Shape]]], label_path: Path) -> list[Scene]:
    """Return a scene for each image, without the shapes of classes that are not text."""
    shapes = [shape for _, image_shapes in shapes_by_image for shape in image_shapes]
    transcribed_classes = {shape.class_name for shape in shapes if shape.text}
    class_names = {shape.class_name for shape in shapes}
    if transcribed_classes:
        class_names = (class_names - transcribed_classes) | {"text"}
    default_texts = dict.fromkeys(transcribed_classes, UNTRANSCRIBED) | select_text_classes(
        class_names, label_path
    )
    return [
        Scene.from_words(
            image,
            [
                (shape.quad, (shape.text or "").strip() or default_texts[shape.class_name])
                for shape in image_shapes
                if shape.class_name in default_texts
            ],
        )
        for image, image_shapes in shapes_by_image
    ]


def check_image_size(
    image: Path, width: float | str | None, height: float | str | None, label_path: Path
) -> None:
    """Raise `E2vtsError` if the labels state that they were drawn on an image of another size."""
    if not (width and height):
        return
    expected = round(float(width)), round(float(height))
    if (actual := read_image_size(image)) != expected:
        raise E2vtsError(
            f"{label_path}: the labels of {image.name} are for {expected[0]}x{expected[1]} pixels, but the "
            f"upright image has {actual[0]}x{actual[1]}; was it resized or rotated?"
        )
