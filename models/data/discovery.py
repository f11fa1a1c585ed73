"""Reading the label files among a set of files, so that no labeled image is taken for an unlabeled one."""

import csv
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path

import numpy as np

from e2vts.runtime.errors import E2vtsError, format_error_line
from e2vts.runtime.geometry.quads import compute_areas
from e2vts.runtime.io.media import is_image

from .examples import IGNORED, Scene, WordImage
from .formats import LABEL_FORMATS
from .formats.base import TEXT_SUFFIXES, LabelFile
from .image_index import read_image_size

_LABEL_SUFFIXES = {*TEXT_SUFFIXES, ".json", ".jsonl", ".ndjson", ".xml", ".cach", ".gt", ".ann", ".box"}
"""Files that are searched for labels, or for references to images."""
_BINARY_LABEL_SUFFIXES = {".xlsx", ".xls", ".ods", ".mat", ".tfrecord", ".parquet"}
"""Files that cannot be searched, and count as labels if their name says so."""
_LABEL_NAME = re.compile(r"(?<![a-z])(gt|labels?|annotations?|train|val|test)(?![a-z])", re.IGNORECASE)
_DOCUMENTATION_NAME = re.compile(r"readme|licen[cs]e|copying|changelog|notes", re.IGNORECASE)


def can_contain_labels(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in _BINARY_LABEL_SUFFIXES:
        return bool(_LABEL_NAME.search(path.stem))
    return suffix in _LABEL_SUFFIXES


def read_label_file(file: LabelFile) -> tuple[str, list[Scene | WordImage]] | None:
    """Return the name of the format of `file` and its examples, or None if no format matches."""
    if _is_documentation(file):
        return None
    for label_format in LABEL_FORMATS:
        if file.path.suffix.lower() in label_format.suffixes and label_format.matches(file):
            try:
                examples = list(label_format.read(file))
            except (LookupError, TypeError, ValueError, AttributeError, OverflowError, csv.Error) as error:
                cause = f"{type(error).__name__}: {format_error_line(error)}"
                raise E2vtsError(f"{file.path}: malformed {label_format.name} labels ({cause})") from None
            for example in examples:
                if isinstance(example, Scene):
                    example.texts = [_normalize_label_text(text) for text in example.texts]
                    check_boxes_fit(example, file.path)
                else:
                    example.text = _normalize_label_text(example.text)
            return label_format.name, examples
    return None


def check_unread_file(file: LabelFile, unlabeled_images: Collection[Path]) -> None:
    """Raise `E2vtsError` if `file`, which no format matched, may hold labels of any of `unlabeled_images`."""
    if not unlabeled_images or _is_documentation(file):
        return
    nearby = (image for image in unlabeled_images if file.path.parent in image.parents)
    if file.path.suffix.lower() in _BINARY_LABEL_SUFFIXES:
        image = next(nearby, None)
    elif _is_failed_export(file) and (image := next(nearby, None)):
        raise E2vtsError(
            f"{file.path}: is empty, and may have been meant to label {image.name}; "
            "export it again, or delete it if the image has no text"
        )
    else:
        referenced = (
            image for stem in _list_referenced_stems(file) for image in file.images.get_by_stem(stem)
        )
        image = next((image for image in referenced if image in unlabeled_images), None)
    if image:
        names = ", ".join(label_format.name for label_format in LABEL_FORMATS)
        raise E2vtsError(
            f"{file.path}: looks like labels of {image.name}, but is in none of the formats ({names}); "
            "convert it, or move it away if the image has no text"
        )


def _is_failed_export(file: LabelFile) -> bool:
    """Return whether `file` is empty, although its format or its name calls for labels."""
    is_plain_text = file.path.suffix.lower() in TEXT_SUFFIXES
    return not file.probe_lines and (not is_plain_text or bool(_LABEL_NAME.search(file.path.stem)))


def _is_documentation(file: LabelFile) -> bool:
    return bool(_DOCUMENTATION_NAME.match(file.path.name)) and not file.images.get_by_stem(file.image_stem)


def _list_referenced_stems(file: LabelFile) -> list[str]:
    """Return what could be images' stems in the name and the fields of `file`."""
    stems = [
        file.image_stem,
        Path(file.image_stem).stem,
        re.sub(r"(?i)[_.-](gt|labels?)$", "", file.path.stem),
    ]
    has_only_names = all(
        is_image(Path(line)) and not re.search(r'[\t,;"]', line) for line in file.probe_lines
    )
    if has_only_names and not re.search("gt|label", file.path.stem, re.IGNORECASE):  # As YOLO's train.txt.
        return stems
    is_table = file.path.suffix.lower() in TEXT_SUFFIXES
    first_fields = []
    for line in file.probe_lines:
        fields = [field.strip() for field in re.split(r'[\t,;"<>]', line)]
        names = [
            Path(name.replace("\\", "/"))
            for name in {*fields, *(line.split() if is_table else ())}
            if "." in name
        ]
        stems += [name.stem for name in names if is_image(name)]
        if is_table and len(tokens := re.split(r'[\t,;" ]+', line.strip('"'))) > 1:
            first_fields.append(Path(tokens[0]).name)
    # A bare stem may be any word or number, so most rows must start with one.
    bare_stems = [field for field in first_fields if file.images.get_by_stem(field)]
    return stems + (bare_stems if 2 * len(bare_stems) >= len(first_fields) else [])


def _normalize_label_text(text: str) -> str:
    """Return `text` in NFC, with each run of whitespace as one space. Only whitespace is `IGNORED`."""
    return text and (" ".join(unicodedata.normalize("NFC", text).split()) or IGNORED)


def check_boxes_fit(scene: Scene, label_path: Path) -> None:
    """Refuse labels in other units or of another image, given away by most boxes being empty or outside."""
    quads = scene.quads[scene.is_scored]
    if not len(quads):
        return
    source = scene.source
    width, height = read_image_size(source) if isinstance(source, Path) else source.shape[1::-1]
    centers = quads.mean(1)
    is_valid = ((centers >= 0) & (centers <= (width, height))).all(1) & (compute_areas(quads) >= 1)
    if 2 * is_valid.sum() < len(quads):
        example = np.round(quads[~is_valid][0].astype(float), 2).tolist()
        raise E2vtsError(
            f"{label_path}: the labels do not fit {scene.name} ({width}x{height} pixels): "
            f"{(~is_valid).sum()} of {len(quads)} boxes are outside it or empty, such as {example}"
        )
