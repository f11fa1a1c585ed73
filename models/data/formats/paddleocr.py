"""PaddleOCR's detection labels, which PPOCRLabel writes: an image name and a JSON list of boxes a line."""

import json
import re
from collections.abc import Iterator

from e2vts.runtime.errors import E2vtsError

from ..examples import IGNORED, Scene
from .base import TEXT_SUFFIXES, LabelFile, LabelFormat
from .shapes import convert_polygon

_LINE = re.compile(r'"?([^\t]+?)"? *\t("?)(\[\s*(?:\{.*|\]))\2')


def _is_paddleocr(file: LabelFile) -> bool:
    return bool(file.probe_lines and _LINE.fullmatch(file.probe_lines[0]))


def _read_scenes(file: LabelFile) -> Iterator[Scene]:
    for location, line in file.lines:
        try:
            if not (match := _LINE.fullmatch(line)):
                raise ValueError(f"the line is {line[:60]!r}")
            name, quote, content = match.groups()
            boxes = json.loads(content.replace('""', '"') if quote else content)
            words = [
                (
                    convert_polygon(box["points"], is_ordered=True),
                    IGNORED
                    if box.get("difficult") or box["transcription"] in ("", None)
                    else str(box["transcription"]),
                )
                for box in boxes
            ]
        except (ValueError, LookupError, TypeError) as error:
            raise E2vtsError(
                f"{location}: not PaddleOCR's list of points and transcriptions ({error})"
            ) from None
        yield Scene.from_words(file.find_image(name, location), words)


FORMAT = LabelFormat("PaddleOCR", TEXT_SUFFIXES, _is_paddleocr, _read_scenes)
