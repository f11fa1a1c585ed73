"""The TOML file beside a model, which states what cannot be detected from the model itself."""

import dataclasses
import math
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.files import read_text

from ..data.alphabets import read_alphabet


@dataclasses.dataclass(frozen=True)
class ModelDescription:
    """The keys of `MODEL.toml`. A field is None if the file does not state it."""

    alphabet: str | None = None
    """The characters in class order, without the blank."""
    blank: int | None = None
    """The index of the CTC blank; a negative one counts from the last class."""
    mean: tuple[float, float, float] | None = None
    """Subtracted from pixels that are scaled to 0..1, in the model's channel order."""
    std: tuple[float, float, float] | None = None
    """Divides the result of the subtraction."""
    channel_order: Literal["rgb", "bgr"] | None = None
    output_layout: Literal["ntc", "tnc", "nct"] | None = None
    """The order of a recognizer's batch (n), time (t) and class (c) axes."""
    threshold: float | None = None
    """The score above which a detector's cell is text."""
    distance_order: str | None = None
    """The sides that EAST's four distances measure to, such as "trbl" for top, right, bottom and left."""

    def list_stated_keys(self) -> list[str]:
        return [key for key, value in dataclasses.asdict(self).items() if value is not None]

    def reject_keys(self, keys: tuple[str, ...], model_kind: str) -> None:
        """Raise `E2vtsError` if any of `keys` is stated."""
        if stated_keys := [key for key in self.list_stated_keys() if key in keys]:
            raise E2vtsError(f"{stated_keys[0]}, in the TOML file beside it, does not apply to {model_kind}")


def get_description_path(model_path: Path) -> Path:
    return model_path.with_suffix(".toml")


def read_description(model_path: Path) -> ModelDescription:
    """Read and validate the TOML file beside `model_path`; without one, return an empty description."""
    path = get_description_path(model_path)
    if not path.is_file():
        return ModelDescription()
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise E2vtsError(f"{path}: invalid TOML ({error})") from None
    fields = {}
    for key, value in table.items():
        if key not in _PARSERS:
            raise E2vtsError(f"{path}: unknown key {key!r}; expected one of {', '.join(_PARSERS)}")
        parse, expected = _PARSERS[key]
        fields[key] = parse(value)
        if fields[key] is None:
            raise E2vtsError(f"{path}: {key} must be {expected}, not {value!r}")
    if "alphabet" in fields:
        fields["alphabet"] = read_alphabet(fields["alphabet"], path.parent)
    return ModelDescription(**fields)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _parse_channel_values(value: Any, minimum: float) -> tuple[float, ...] | None:
    values = value if isinstance(value, list) else [value]
    if len(values) not in (1, 3) or not all(_is_number(item) and minimum <= item <= 1 for item in values):
        return None
    return tuple(map(float, values * (3 // len(values))))


def _parse_choice(value: Any, choices: tuple[str, ...]) -> str | None:
    return value.lower() if isinstance(value, str) and value.lower() in choices else None


_PARSERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "alphabet": (lambda value: value if isinstance(value, str) else None, "characters or a file name"),
    "blank": (
        lambda value: value if type(value) is int else {"first": 0, "last": -1}.get(str(value).lower()),
        'a class index, "first" or "last"',
    ),
    "mean": (lambda value: _parse_channel_values(value, 0), "1 or 3 numbers, for pixels scaled to 0..1"),
    "std": (
        lambda value: _parse_channel_values(value, 1e-6),
        "1 or 3 positive numbers, for pixels scaled to 0..1",
    ),
    "channel_order": (lambda value: _parse_choice(value, ("rgb", "bgr")), '"rgb" or "bgr"'),
    "output_layout": (lambda value: _parse_choice(value, ("ntc", "tnc", "nct")), '"ntc", "tnc" or "nct"'),
    "threshold": (lambda value: value if _is_number(value) and 0 < value < 1 else None, "between 0 and 1"),
    "distance_order": (
        lambda value: value if isinstance(value, str) and sorted(value) == sorted("trbl") else None,
        "the letters t, r, b and l in any order",
    ),
}
"""For each key, a function that returns its value or None if it is invalid, and the valid values."""
