"""The interface of a label format, and the file that formats examine."""

import json
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.files import read_text

from ..examples import Scene, WordImage
from ..image_index import ImageIndex

TEXT_SUFFIXES = (".txt", ".tsv", ".csv")


class LabelFile:
    """A file that may hold labels of `images`. Each view of its content is parsed once."""

    def __init__(self, path: Path, images: ImageIndex) -> None:
        self.path = path
        self.images = images
        self._names_by_image: dict[Path, str] = {}

    @property
    def image_stem(self) -> str:
        """The stem of the image, if this file holds the labels of only one."""
        return re.sub(r"^gt_", "", self.path.stem, flags=re.IGNORECASE)

    @cached_property
    def probe_text(self) -> str:
        """The content for recognizing a format, even in an encoding that `lines` refuses."""
        text = self.path.read_bytes().replace(b"\0", b"").decode("utf-8", "ignore")
        return text.lstrip("\ufeff").replace("\r", "\n")

    @cached_property
    def probe_lines(self) -> list[str]:
        """The nonempty lines of `probe_text`, stripped."""
        return [line.strip() for line in self.probe_text.split("\n") if line.strip(",; \t")]

    @cached_property
    def lines(self) -> list[tuple[str, str]]:
        """The location ("PATH, line N") and the stripped content of each nonempty line."""
        numbered = enumerate(read_text(self.path).split("\n"), 1)
        lines = {number: line.strip() for number, line in numbered if line.strip(",; \t")}
        # Some exporters end every line with a separator, which is no part of the text.
        is_terminated = len(lines) > 1 and {line[-1] for line in lines.values()} in ({","}, {";"})
        return [
            (f"{self.path}, line {number}", line[:-1] if is_terminated else line)
            for number, line in lines.items()
        ]

    @cached_property
    def json(self) -> Any:
        try:
            return json.loads(read_text(self.path))
        except (ValueError, RecursionError) as error:
            raise E2vtsError(f"{self.path}: invalid JSON ({error})") from None

    @cached_property
    def xml(self) -> ElementTree.Element:
        try:
            return ElementTree.parse(self.path).getroot()
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise E2vtsError(f"{self.path}: invalid XML ({error})") from None

    def has_json_keys(self, *keys: str) -> bool:
        """Return whether all `keys` occur, so that a damaged file is still recognized and reported."""
        return all(re.search(rf'"{key}"\s*:', self.probe_text) for key in keys)

    def find_image(self, name: str, location: str | None = None, alias: str | None = None) -> Path:
        """Return the image `name`, or else `alias`. Two different names never resolve to one image."""
        image = self.images.find_by_name(name, self.path)
        image = image or (self.images.find_by_name(alias, self.path) if alias else None)
        location = location or str(self.path)
        if image is None:
            raise E2vtsError(f"{location}: the image {name} is missing")
        key = name.replace("\\", "/").removeprefix("./")
        if (other := self._names_by_image.setdefault(image, key)) != key:
            raise E2vtsError(f"{location}: the image {name} or {other} is missing; both would be {image}")
        return image


class LabelFormat(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    matches: Callable[[LabelFile], bool]
    """Whether a file with one of `suffixes` is meant to be in this format, even if it has errors."""
    read: Callable[[LabelFile], Iterable[Scene | WordImage]]
    """Raises `E2vtsError`, or for a malformed structure a lookup, type or value error."""


def strip_quotes(text: str) -> str:
    """Remove the double quotes around `text`, and the escapes of CSV and JSON within them."""
    if len(text) >= 2 and text[0] == text[-1] == '"':
        return text[1:-1].replace('\\"', '"').replace('""', '"').replace("\\\\", "\\")
    return text
