"""YOLO's label files: boxes, oriented boxes and polygons, in fractions of the image and without text."""

import functools
import re
from pathlib import Path

import numpy as np
import yaml

from e2vts.runtime.errors import E2vtsError, format_error_line
from e2vts.runtime.io.files import read_text

from ..examples import Scene
from ..image_index import read_image_size
from .base import LabelFile, LabelFormat
from .shapes import convert_polygon, select_text_classes

_LINE = re.compile(r"\d+(?:\s+-?(?:[01](?:\.\d*)?|\.\d+|\d(?:\.\d*)?[eE]-\d+)){4,}")
"""A class index, and at least four numbers that are under 2."""
_NAME_LISTS = ("classes.txt", "obj.names")
_SEARCH_DEPTH = 3
"""Directories above a label file in which its class names may be, as for `ROOT/labels/train/NAME.txt`."""


def _is_yolo(file: LabelFile) -> bool:
    if not file.probe_lines:
        return "labels" in file.path.parts[-3:-1] and bool(file.images.get_by_stem(file.path.stem))
    return any(_LINE.fullmatch(line) and "." in line for line in file.probe_lines)


def _read_scene(file: LabelFile) -> list[Scene]:
    image = file.images.find_by_stem(file.path.stem, file.path)
    size = np.array(read_image_size(image))
    names, names_path = _find_class_names(file.path)
    texts = select_text_classes(names.values(), names_path or file.path)
    words = []
    for location, line in file.lines:
        if not _LINE.fullmatch(line):
            raise E2vtsError(f"{location}: expected a class and coordinates from 0 to 1, not {line[:60]!r}")
        index, *values = map(float, line.split())
        if index not in names:
            source = names_path or "a data.yaml or classes.txt"
            raise E2vtsError(f"{location}: class {index:g} may not be text; name it in {source}")
        points = np.reshape(values[: len(values) // 2 * 2], (-1, 2)) * size  # An odd last value is a score.
        if len(points) == 2:
            center, box_size = points
            points = np.array([center - box_size / 2, center + box_size / 2])
        if names[int(index)] in texts:
            words.append((convert_polygon(points), texts[names[int(index)]]))
    return [Scene.from_words(image, words)]


def _find_class_names(label_path: Path) -> tuple[dict[int, str], Path | None]:
    """Return the class names by index from the nearest file that lists them, and that file."""
    for directory in label_path.absolute().parents[:_SEARCH_DEPTH]:
        for path in _list_name_files(directory, directory.stat().st_mtime_ns):
            if names := _read_class_names(path, path.stat().st_mtime_ns):
                return names, path
    return {0: "text"}, None


# The modification times are part of the cache keys.
@functools.lru_cache(maxsize=16)
def _list_name_files(directory: Path, _modification_time: int) -> list[Path]:
    paths = [
        path
        for pattern in ("[!.]*.y*ml", *_NAME_LISTS)
        for path in sorted(directory.glob(pattern, case_sensitive=False))
    ]
    return list(filter(Path.is_file, paths))


@functools.lru_cache(maxsize=16)
def _read_class_names(path: Path, _modification_time: int) -> dict[int, str]:
    text = read_text(path)
    if path.name.lower() in _NAME_LISTS:
        return dict(enumerate(filter(None, map(str.strip, text.splitlines()))))
    if not re.search(r"^names\s*:", text, re.MULTILINE):
        return {}
    try:
        names = yaml.safe_load(text)["names"]
    except yaml.YAMLError as error:
        raise E2vtsError(f"{path}: invalid YAML ({format_error_line(error)})") from None
    if not isinstance(names, dict | list):
        raise E2vtsError(f"{path}: names must be a list of classes, or a mapping from their indices")
    return {
        int(index): str(name)
        for index, name in (names.items() if isinstance(names, dict) else enumerate(names))
    }


FORMAT = LabelFormat("YOLO", (".txt",), _is_yolo, _read_scene)
