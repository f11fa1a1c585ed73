"""One image's label file in ICDAR's formats: 2013, 2015, MLT, and polygons."""

import json
import re
from pathlib import Path

import cv2
import numpy as np

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.geometry.quads import as_float32
from e2vts.runtime.io.files import write_atomically

from ..examples import IGNORED, UNTRANSCRIBED, Scene
from ..image_index import ImageIndex
from .base import TEXT_SUFFIXES, LabelFile, LabelFormat, strip_quotes
from .shapes import convert_polygon

_NUMBER = r"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
_FIELD = re.compile(rf"({_NUMBER})(\s*[,;]\s*|\s+|$)")
_QUOTED_FIELD = re.compile(rf'"?({_NUMBER})"?(\s*[,;]\s*|\s+|$)')
_DECIMAL_COMMA_FIELDS = re.compile(r'(?:"?-?\d+(?:,\d+)?"?[;\t] *){4}(?:(?:"?-?\d+(?:,\d+)?"?[;\t] *){2})*')
_NUMBER_WITH_COMMAS = re.compile(r"(\d{1,3}(,\d{3})+|\d+,\d{1,2})(?![\d,;])[^,;]*")
"""A text that starts with a number with thousands separators or a decimal comma."""
_SCRIPT_COLUMN = re.compile(
    r"(?:Latin|Arabic|Chinese|Japanese|Korean|Bangla|Hindi|Symbols|Mixed|None|null)[,;\t](.*)"
)
"""MLT's column between the coordinates and the text."""
_HEADER = re.compile(
    r"(x1y1x2y2(x3y3x4y4)?|lefttoprightbottom|xminyminxmaxymax)(text|label|word|transcription)?"
)
"""A header row, reduced to its letters and digits."""
_MIN_RECTANGULARITY = 0.75
"""A quad's area over that of its enclosing rectangle. A polygon's first four points have under 2/3."""


def read_boxes(path: Path) -> tuple[np.ndarray, list[str]]:
    """Return the clockwise quads (N, 4, 2) and the texts in one image's label file."""
    return _parse_lines(LabelFile(path, ImageIndex([])).lines)


def write_boxes(path: Path, quads: np.ndarray, texts: list[str]) -> None:
    """Write `quads` (N, 4, 2), rounded to pixels, and their `texts` atomically in ICDAR 2015 format."""
    lines = []
    for quad, text in zip(quads, texts, strict=True):
        fields = [str(round(float(value))) for value in quad.ravel()]
        # These texts would otherwise be read as quoted, as more coordinates or as MLT's script.
        if re.match(rf'[",;]|{_NUMBER}[\s,;]|.*[,;]$', text) or _SCRIPT_COLUMN.fullmatch(text):
            text = json.dumps(text, ensure_ascii=False)
        lines.append(",".join(fields if text == UNTRANSCRIBED else [*fields, text]) + "\n")
    write_atomically(path, "".join(lines).encode())


def _is_icdar(file: LabelFile) -> bool:
    lines = [line for line in file.probe_lines if not _is_header(line)]
    starts_with_box = [len(_match_numbers(line)) >= 4 for line in lines]
    if file.image_stem != file.path.stem or file.images.get_by_stem(file.image_stem):
        return not lines or any(starts_with_box)
    # Without a matching image only a .txt file counts, since a table of numbers may be any log.
    return file.path.suffix.lower() == ".txt" and bool(lines) and all(starts_with_box)


def _read_scene(file: LabelFile) -> list[Scene]:
    stem = file.path.stem if file.images.get_by_stem(file.path.stem) else file.image_stem
    return [Scene(file.images.find_by_stem(stem, file.path), *_parse_lines(file.lines))]


def _is_header(line: str) -> bool:
    return bool(_HEADER.fullmatch(re.sub(r"[\W_]", "", line.lower())))


def _parse_lines(lines: list[tuple[str, str]]) -> tuple[np.ndarray, list[str]]:
    lines = lines[1:] if lines and _is_header(lines[0][1]) else lines
    rows = [_parse_line(location, line) for location, line in lines]
    fields = [field for _, field in rows]
    scripts = [_SCRIPT_COLUMN.fullmatch(field or "") for field in fields]
    if all(scripts):
        fields = [script[1] for script in scripts if script]
    if None in fields and set(fields) - {None, IGNORED}:
        location = lines[fields.index(None)][0]
        raise E2vtsError(f"{location}: no text after the coordinates; write {IGNORED} if illegible")
    texts = [UNTRANSCRIBED if field is None else strip_quotes(field) or IGNORED for field in fields]
    return as_float32([quad for quad, _ in rows]).reshape(-1, 4, 2), texts


def _parse_line(location: str, line: str) -> tuple[np.ndarray, str | None]:
    """Return the quad and the text field, which is None if the line ends with its coordinates."""
    if decimals := _DECIMAL_COMMA_FIELDS.match(line):
        line = decimals[0].replace(",", ".") + line[decimals.end() :]
    numbers = _match_numbers(line)
    count = _count_coordinates(line, numbers)
    coordinates = [float(number[1]) for number in numbers[:count]]
    if not count or max(map(abs, coordinates)) > 1e6:
        raise E2vtsError(
            f"{location}: expected 4 or 8 coordinates, or a polygon's, and a text, not {line[:60]!r}"
        )
    text = line[numbers[count - 1].end() :] if numbers[count - 1][2] else None
    if count == 4 and (coordinates[2] < coordinates[0] or coordinates[3] < coordinates[1]):
        raise E2vtsError(f"{location}: expected left, top, right and bottom, not {line[:60]!r}")
    return convert_polygon(coordinates, is_ordered=True), text


def _match_numbers(line: str) -> list[re.Match[str]]:
    """Return the numeric fields that `line` starts with. A quoted one counts only if the first is quoted."""
    pattern = _QUOTED_FIELD if line.startswith('"') else _FIELD
    numbers: list[re.Match[str]] = []
    while number := pattern.match(line, numbers[-1].end() if numbers else 0):
        numbers.append(number)
    return numbers


def _count_coordinates(line: str, numbers: list[re.Match[str]]) -> int:
    """Return how many of `numbers` are coordinates, since a text may start with digits; 0 if unclear."""
    count = len(numbers)
    if count < 4:
        return 0
    if line.startswith('"', numbers[-1].end()):  # A quoted text leaves no doubt.
        return count if count == 4 or (count >= 8 and count % 2 == 0) else 0
    box_count = 8 if count >= 8 else 4
    uses_spaces = not numbers[0][2].strip(" ")
    # Between other separators, a number that a space precedes or follows is text, as in "24 7".
    has_space = [set(number[2]) == {" "} for number in numbers[box_count - 1 : box_count + 1]]
    if count <= box_count + 1 or (not uses_spaces and any(has_space)):
        return box_count
    is_all_numeric = box_count == 8 and not numbers[-1][2]
    is_text = (
        uses_spaces or is_all_numeric or _NUMBER_WITH_COMMAS.fullmatch(line, numbers[box_count - 1].end())
    )
    if is_text and (count <= 10 or _is_rectangular([float(number[1]) for number in numbers[:8]])):
        return box_count
    if not uses_spaces:
        count = next((index for index in range(8, count) if set(numbers[index][2]) == {" "}), count)
    is_polygon = box_count == 8 and (count % 2 == 0 or not numbers[count - 1][2])
    return count - count % 2 if is_polygon else 0


def _is_rectangular(coordinates: list[float]) -> bool:
    points = as_float32(np.clip(coordinates, -1e6, 1e6)).reshape(4, 2)
    width, height = cv2.minAreaRect(points)[1]
    return cv2.contourArea(points) > _MIN_RECTANGULARITY * width * height


FORMAT = LabelFormat("ICDAR", TEXT_SUFFIXES, _is_icdar, _read_scene)
