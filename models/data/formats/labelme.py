"""labelme's JSON file for one image, which X-AnyLabeling also writes."""

import re
from typing import Any

from e2vts.runtime.errors import E2vtsError

from ..examples import Scene
from .base import LabelFile, LabelFormat
from .shapes import Shape, build_scenes, check_image_size, convert_polygon

_SHAPE_TYPES = ("polygon", "rectangle", "rotation", "oriented_rectangle", "quadrilateral")
_CLASS_NAME = re.compile(r"text|word|plate|ignore|illegible|[a-z]+(_[a-z]+)+")
"""A label that names a class, where any other label is the transcription."""


def _read_scene(file: LabelFile) -> list[Scene]:
    content = file.json
    if file.images.get_by_stem(file.path.stem):  # `imagePath` is stale if both files were renamed.
        image = file.images.find_by_stem(file.path.stem, file.path)
    else:
        image = file.find_image(content["imagePath"])
    check_image_size(image, content.get("imageWidth"), content.get("imageHeight"), file.path)
    return build_scenes([(image, [_parse_shape(shape, file) for shape in content["shapes"]])], file.path)


def _parse_shape(shape: dict[str, Any], file: LabelFile) -> Shape:
    shape_type = shape.get("shape_type") or "polygon"
    if shape_type not in _SHAPE_TYPES:
        raise E2vtsError(f"{file.path}: shape_type must be one of {_SHAPE_TYPES}, not {shape_type!r}")
    quad = convert_polygon(shape["points"])
    label = "" if shape["label"] is None else str(shape["label"])
    if shape.get("difficult"):
        return Shape(quad, class_name="ignore")
    if _CLASS_NAME.fullmatch(label) or ("kie_linking" in shape and shape.get("description")):
        return Shape(quad, shape.get("description") or shape.get("text"), label)
    return Shape(quad, label)


FORMAT = LabelFormat("labelme", (".json",), lambda file: file.has_json_keys("shapes"), _read_scene)
