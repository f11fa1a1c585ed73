"""Label Studio's JSON and JSON-MIN exports."""

import re
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.media import is_image

from ..examples import Scene, WordImage
from ..image_index import read_image_size
from .base import LabelFile, LabelFormat
from .shapes import TEXT_KEY, Shape, build_scenes, check_image_size, convert_polygon, rotate_quad

Region = dict[str, Any]
"""The merged values of all results that describe one region."""

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
"""Label Studio adds this to the name of an uploaded file."""
_GEOMETRY_KEYS = ("x", "y", "width", "height", "rotation", "points")


def _is_label_studio(file: LabelFile) -> bool:
    keys = (("original_width",), ("from_name", "to_name"), ("annotation_id", "annotator"))
    return any(file.has_json_keys(*required) for required in keys)


def _read_examples(file: LabelFile) -> list[Scene | WordImage]:
    shapes_by_image = []
    words = []
    for task in file.json if isinstance(file.json, list) else [file.json]:
        is_full_export = isinstance(task.get("data"), dict)
        regions = _list_regions(task) if is_full_export else _list_minimal_regions(task, file)
        if regions is None:
            continue
        image = _find_image(task["data"] if is_full_export else task, file)
        shapes = [_parse_region(region, image, file) for region in regions if _has_geometry(region)]
        texts = [text for region in regions if (text := _join_text(region.get("text")))]
        if texts and not shapes:
            words.append(WordImage(image, " ".join(texts)))
        else:
            shapes_by_image.append((image, shapes))
    return [*build_scenes(shapes_by_image, file.path), *words]


def _find_image(data: dict[str, Any], file: LabelFile) -> Path:
    """Return the local file with the name in the task's image URL, which is never fetched."""
    urls = [urlsplit(value) for value in data.values() if isinstance(value, str)]
    names = [parse_qs(url.query).get("d", [unquote(url.path)])[0] for url in urls]
    name = next((name for name in names if is_image(Path(name))), None)
    if name is None:
        raise E2vtsError(f"{file.path}: the task with the fields {list(data)} names no image")
    return file.find_image(name.lstrip("/"), alias=_UPLOAD_PREFIX.sub("", PurePosixPath(name).name))


def _list_regions(task: dict[str, Any]) -> list[Region] | None:
    """Return the regions of the task's ground truth or else its last annotation; None if it has none."""
    annotations = [entry for entry in task.get("annotations", []) if not entry.get("was_cancelled")]
    if not annotations:
        return None
    annotation = next((entry for entry in annotations if entry.get("ground_truth")), annotations[-1])
    regions: dict[Any, Region] = {}
    for index, result in enumerate(annotation["result"]):
        regions.setdefault(result.get("id", index), {}).update(result | result.get("value", {}))
    return list(regions.values())


def _list_minimal_regions(task: dict[str, Any], file: LabelFile) -> list[Region] | None:
    """Join the parallel lists of JSON-MIN, in which each control lists its own results."""
    lists = [value for value in task.values() if isinstance(value, list) and value]
    regions: dict[str, Region] = {}
    # The longest list has every region, in the order of the transcriptions.
    for entries in sorted(lists, key=len, reverse=True):
        for entry in (entry for entry in entries if isinstance(entry, dict)):
            regions.setdefault(repr([entry.get(key) for key in _GEOMETRY_KEYS]), {}).update(entry)
    texts: Any = next((value for key, value in task.items() if TEXT_KEY.fullmatch(key)), [])
    texts = [texts] if isinstance(texts, str) else texts
    if not regions:
        return [{"text": texts}] if texts or task.get("annotation_id") else None
    if not texts or any(isinstance(text, dict) for text in texts):
        return list(regions.values())
    if len(texts) != len(regions) or not any(len(e) == len(texts) and isinstance(e[0], dict) for e in lists):
        raise E2vtsError(
            f"{file.path}: task {task.get('id')} has {len(regions)} regions and {len(texts)} transcriptions, "
            "which JSON-MIN does not pair; export as JSON"
        )
    return [region | {"text": text} for region, text in zip(regions.values(), texts, strict=True)]


def _has_geometry(region: Region) -> bool:
    return any(key in region for key in ("x", "points", "rle"))


def _join_text(text: str | list[str] | None) -> str | None:
    return " ".join(text) if isinstance(text, list) else text


def _parse_region(region: Region, image: Path, file: LabelFile) -> Shape:
    check_image_size(image, region.get("original_width"), region.get("original_height"), file.path)
    scale = np.array(read_image_size(image)) / 100  # Coordinates are percentages.
    if "points" in region:
        quad = convert_polygon(np.array(region["points"]) * scale)
    else:
        top_left = np.array([region["x"], region["y"]]) * scale
        quad = convert_polygon([top_left, top_left + np.array([region["width"], region["height"]]) * scale])
        quad = rotate_quad(quad, float(region.get("rotation") or 0), top_left)
    class_names = (value[0] for key, value in region.items() if key.endswith("labels") and value)
    return Shape(quad, _join_text(region.get("text")), next(class_names, "text"))


FORMAT = LabelFormat("Label Studio", (".json",), _is_label_studio, _read_examples)
