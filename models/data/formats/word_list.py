"""Lists of word images with their texts."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.media import IMAGE_SUFFIXES

from ..examples import WordImage
from .base import TEXT_SUFFIXES, LabelFile, LabelFormat, strip_quotes

_SUFFIXES = "|".join(re.escape(suffix) for suffix in sorted(IMAGE_SUFFIXES))
_ENTRY = re.compile(rf'"?(.+?(?:{_SUFFIXES}))"?(?:( *\t|\s*[,;]\s*| +)(.*))?', re.IGNORECASE)
# After a tab, quotes around a label are part of it, unless it holds what makes a spreadsheet add them.
_QUOTED_BY_SPREADSHEET = re.compile(r'""|,.')
_NUMBER_WITH_COMMAS = re.compile(r"\d{1,3}(,\d{3})+|\d+,\d{1,2}")
_IMAGE_COLUMN = re.compile(r"(file|image|img|crop)([ _]?(name|path|file))?|path|name")
_TEXT_COLUMN = re.compile(r"text|label|words?|transcription")
_BOX_COLUMN = re.compile(r'[,;\t][ "]*(x_?(1|min)|left|bbox\w*|points)[ "]*([,;\t]|$)', re.IGNORECASE)
"""In the header of a table of boxes in scenes."""
_METADATA_HEADER = re.compile(r'[^,;\t]+[,;\t][ "]*(score|conf|confidence|status|split|id)"?', re.IGNORECASE)
"""A header of two columns, the second of which is not a label."""
_PROBE_LINE_COUNT = 10
"""A header or the first entry must be among this many lines."""


class _Header(NamedTuple):
    separator: str
    column_count: int
    image_index: int
    text_index: int


def _is_word_list(file: LabelFile) -> bool:
    if file.path.name == "fileState.txt":  # PPOCRLabel's record of the images that were checked.
        return False
    lines = file.probe_lines[:_PROBE_LINE_COUNT]
    if any(_BOX_COLUMN.search(line) and not _ENTRY.fullmatch(line) for line in lines):
        return False
    return any(_parse_header(line) or ((entry := _ENTRY.fullmatch(line)) and entry[3]) for line in lines)


def _read_words(file: LabelFile) -> Iterator[WordImage]:
    # A title may precede the header or the first entry.
    starts = (
        index for index, (_, line) in enumerate(file.lines) if _parse_header(line) or _ENTRY.fullmatch(line)
    )
    start = next(starts, 0)
    lines = file.lines[start:]
    if header := _parse_header(lines[0][1]):
        lines = lines[1:]
    elif start and _METADATA_HEADER.fullmatch(file.lines[start - 1][1]):
        raise E2vtsError(
            f"{file.lines[start - 1][0]}: the header {file.lines[start - 1][1]!r} has no text column"
        )
    elif all(_has_extra_columns(line) for _, line in lines):
        raise E2vtsError(
            f"{lines[0][0]}: {lines[0][1][:60]!r} may be one label or several columns; "
            "add a header that names the columns `image` and `text`"
        )
    for location, line in lines:
        name, text = _split_entry(line, header) or ("", "")
        if not text.strip():
            raise E2vtsError(f"{location}: expected an image name and one label, not {line[:60]!r}")
        yield WordImage(file.find_image(name.strip(), location), text.strip())


def _parse_header(line: str) -> _Header | None:
    separator = max(",;\t", key=line.count)
    names = [name.strip('" ').lower() for name in line.split(separator)]
    image_index, text_index = (
        next((index for index, name in enumerate(names) if pattern.fullmatch(name)), None)
        for pattern in (_IMAGE_COLUMN, _TEXT_COLUMN)
    )
    if image_index is None or text_index is None:
        return None

    return _Header(separator, len(names), image_index, text_index)


def _has_extra_columns(line: str) -> bool:
    """Return whether the label in `line` contains the separator that precedes it, outside quotes."""
    entry = _ENTRY.fullmatch(line)
    if not entry or not entry[3] or _NUMBER_WITH_COMMAS.fullmatch(entry[3]):
        return False
    separator = entry[2].strip()
    return bool(separator) and len(_split_cells(entry[3].rstrip(separator), separator)) > 1


def _split_cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line + "\n"], delimiter=separator, skipinitialspace=True))


def _split_entry(line: str, header: _Header | None) -> tuple[str, str] | None:
    """Return the image name and the label in `line`, or None if it is malformed."""
    if header and (header.column_count, header.image_index) != (2, 0):
        cells = _split_cells(line, header.separator)
        is_complete = len(cells) > max(header.image_index, header.text_index)
        # A quoted cell that continues on the next line ends with the newline.
        if not is_complete or cells[-1].endswith("\n") or any(cells[header.column_count :]):
            return None
        return cells[header.image_index], cells[header.text_index]
    # With only two columns, all that follows the name is the label, including any commas.
    if not (entry := _ENTRY.fullmatch(line)) or not entry[3] or "\t" in entry[3].strip():
        return None
    is_literal = "\t" in entry[2] and not (line[0] == '"' or _QUOTED_BY_SPREADSHEET.search(entry[3][1:-1]))
    return entry[1], entry[3] if is_literal else strip_quotes(entry[3])


FORMAT = LabelFormat("word list", TEXT_SUFFIXES, _is_word_list, _read_words)
