"""COCO's JSON file, with transcriptions in attributes as CVAT and text data sets write them."""

from typing import Any

import numpy as np

from e2vts.runtime.errors import E2vtsError

from ..examples import Scene
from .base import LabelFile, LabelFormat
from .shapes import TEXT_KEY, Shape, build_scenes, check_image_size, convert_polygon, rotate_quad


def _is_coco(file: LabelFile) -> bool:
    return file.has_json_keys("images", "file_name", "annotations")


def _read_scenes(file: LabelFile) -> list[Scene]:
    content = file.json
    class_names = {category["id"]: str(category["name"]) for category in content.get("categories", [])}
    shapes: dict[Any, list[Shape]] = {entry["id"]: [] for entry in content["images"]}
    for annotation in content["annotations"]:
        if annotation["image_id"] not in shapes:
            raise E2vtsError(f"{file.path}: no entry in images has the image_id {annotation['image_id']!r}")
        shapes[annotation["image_id"]].append(_parse_annotation(annotation, class_names))
    shapes_by_image = []
    for entry in content["images"]:
        image = file.find_image(entry["file_name"])
        check_image_size(image, entry.get("width"), entry.get("height"), file.path)
        shapes_by_image.append((image, shapes[entry["id"]]))
    return build_scenes(shapes_by_image, file.path)


def _parse_annotation(annotation: dict[str, Any], class_names: dict[Any, str]) -> Shape:
    attributes = annotation | (annotation.get("attributes") or {})
    polygons = annotation.get("segmentation")
    if polygons and isinstance(polygons, list):  # A dictionary is a run-length mask.
        quad = convert_polygon(np.hstack(polygons))
    else:
        left, top, width, height = map(float, annotation["bbox"])
        quad = convert_polygon([left, top, left + width, top + height])
        quad = rotate_quad(quad, float(attributes.get("rotation") or 0), quad.mean(0))
    flags = (str(attributes.get(key)).lower() for key in ("iscrowd", "ignore", "legibility"))
    if not {"1", "1.0", "true", "illegible"}.isdisjoint(flags):
        return Shape(quad, class_name="ignore")
    texts = (str(value) for key, value in attributes.items() if TEXT_KEY.fullmatch(key) and value is not None)
    category = annotation.get("category_id")
    return Shape(quad, next(texts, None), class_names.get(category, str(category)))


FORMAT = LabelFormat("COCO", (".json",), _is_coco, _read_scenes)
