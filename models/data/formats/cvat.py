"""The XML file of "CVAT for images"."""

import re
from xml.etree.ElementTree import Element

from e2vts.runtime.errors import E2vtsError

from ..examples import Scene
from .base import LabelFile, LabelFormat
from .shapes import TEXT_KEY, Shape, build_scenes, check_image_size, convert_polygon, rotate_quad


def _is_cvat(file: LabelFile) -> bool:
    return bool(re.search(r"<annotations>\s*<version>", file.probe_text))


def _read_scenes(file: LabelFile) -> list[Scene]:
    if file.xml.find("track") is not None:
        raise E2vtsError(f'{file.path}: holds tracks; export the task as "CVAT for images", with its images')
    shapes_by_image = []
    for entry in file.xml.findall("image"):
        name = entry.attrib["name"]
        # A project has a directory for each subset.
        image = file.find_image(f"{entry.attrib['subset']}/{name}" if "subset" in entry.attrib else name)
        check_image_size(image, entry.get("width"), entry.get("height"), file.path)
        shapes_by_image.append((image, [_parse_shape(shape, file) for shape in entry if shape.tag != "tag"]))
    return build_scenes(shapes_by_image, file.path)


def _parse_shape(shape: Element, file: LabelFile) -> Shape:
    if shape.tag == "box":
        quad = convert_polygon([float(shape.attrib[side]) for side in ("xtl", "ytl", "xbr", "ybr")])
        quad = rotate_quad(quad, float(shape.get("rotation", 0)), quad.mean(0))
    elif shape.tag == "polygon":
        quad = convert_polygon([float(value) for value in re.split("[,;]", shape.attrib["points"])])
    else:
        raise E2vtsError(f"{file.path}: a shape must be a box or a polygon, not {shape.tag!r}")
    texts = (field.text for field in shape.findall("attribute") if TEXT_KEY.fullmatch(field.attrib["name"]))
    return Shape(quad, next(texts, None), shape.attrib["label"])


FORMAT = LabelFormat("CVAT", (".xml",), _is_cvat, _read_scenes)
