"""The settings of a `Spotter`. Each is also an option of `spot`, `ask` and `bench`."""

import numbers
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, cast

from .errors import E2vtsError

SIZE_LIMITS = (64, 8192)
"""The range of `Options.size`, in pixels."""
ROTATIONS = (0, 90, 180, 270)
_PATTERN_NAME = r"[^\W\d][\w-]*"
_NAMED_PATTERN = re.compile(f"({_PATTERN_NAME})=(.*)", re.DOTALL)
_ROI_MINIMUMS = {"x": 0, "y": 0, "width": 8, "height": 8}  # Pixels; no smaller text is legible.
_MAX_COORDINATE = 1_000_000  # Pixels; beyond the sides of any image.


class NamedPattern(NamedTuple):
    name: str | None
    expression: str


def _make_option(default: Any, help_text: str, limits: tuple[float, float] | None = None) -> Any:
    return field(default=default, metadata={"help": help_text, "limits": limits})


@dataclass(frozen=True)
class Options:
    """Validated settings. Construction raises `E2vtsError` for an invalid value."""

    threads: int | None = _make_option(None, "Cores to use. [default: the bundle's]", (1, 256))
    size: int | None = _make_option(
        None, "Cap on the long side that the detector sees. [default: the bundle's]", SIZE_LIMITS
    )
    memory_mb: int | None = _make_option(
        None, "The board's memory, which limits the size of an image. [default: the bundle's]", (64, 1 << 30)
    )
    min_confidence: float = _make_option(0.3, "Omit words with a lower confidence.", (0, 1))
    pattern: str | Sequence[str] | Mapping[str, str] | None = _make_option(
        None, "Read only matches of this regular expression. Repeat it for several; NAME= labels the records."
    )
    lexicon: Sequence[str] = ()
    """Read only these words, or with `pattern`, these and its matches."""
    word_prior: bool = _make_option(True, "Where letters are doubtful, prefer a common word.")
    lines: bool = _make_option(False, "Join words into lines, so that a pattern can span spaces.")
    rotate: int = _make_option(0, "Degrees to rotate the source clockwise, to make it upright.")
    roi: Sequence[int] | None = _make_option(None, "Read only this region, in the upright source's pixels.")

    sample_rate: float = _make_option(10.0, "Frames a second to examine; more in fast motion.", (0.01, 1000))
    look_rate: float = _make_option(
        2.5, "Least checks a second for new text; more in fast pans.", (0.01, 1000)
    )
    best_frame: bool = _make_option(
        True, "Stage I: detect in the sharpest frames, and seldom if nothing is new."
    )
    window: int = _make_option(3, "Stage I: sampled frames in a window.", (1, 30))
    fft_weight: float = _make_option(0.4, "Stage I: weight of the FFT rank against the Laplacian's.", (0, 1))
    edge_gate: bool = _make_option(True, "Stage II: skip frames, and margins, that have no edges.")
    edge_contrast: int = _make_option(40, "Stage II: Canny's upper threshold, in a bright frame.", (1, 2040))
    min_peaks: int = _make_option(1, "Stage II: peaks needed in each projection.", (0, 10_000))
    peak_height: int = _make_option(3, "Stage II: edge pixels that a peak needs.", (1, 10_000))
    early_exit: bool = _make_option(True, "Stage III: stop the detector early where it sees no text.")
    exit_margin: float = _make_option(0.0, "Stage III: added to the SVM's threshold.", (-100, 100))

    hardware_decode: bool = _make_option(True, "Use the Pi 4's H.264 decoder if it works.")
    timeout: float = _make_option(
        5.0, "Seconds of silence after which a live source is reopened.", (0.1, 3600)
    )

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if option.type is bool:
                value = _validate_flag(option.name, value)
            elif option.metadata.get("limits") and not (value is None and option.default is None):
                value = _validate_number(option.name, value, option.metadata["limits"], option.type is float)
            elif option.name in _VALIDATORS:
                value = _VALIDATORS[option.name](value)
            object.__setattr__(self, option.name, value)

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "Options":
        """Construct from `keywords`. Raises `E2vtsError` for a name that is not a field."""
        names = [option.name for option in fields(cls)]
        for name in keywords:
            if name not in names:
                import difflib

                candidates = difflib.get_close_matches(name, names, 1) or names
                raise E2vtsError(f"there is no option {name!r}; use {', '.join(candidates)}")
        return cls(**keywords)

    @property
    def patterns(self) -> list[NamedPattern]:
        """The entries of `pattern`. Among several, one without a name is named by its expression."""
        patterns = []
        entries = _validate_patterns(self.pattern) or ()
        for entry in entries:
            if named := _NAMED_PATTERN.fullmatch(entry):
                patterns.append(NamedPattern(named[1], named[2]))
            else:
                patterns.append(NamedPattern(entry if len(entries) > 1 else None, entry))
        return patterns


def _validate_flag(name: str, value: Any) -> bool:
    if getattr(value, "ndim", 0) or value not in (False, True):
        raise E2vtsError(f"{name} must be True or False, not {reprlib.repr(value)}")
    return bool(value)


def _validate_number(name: str, value: Any, limits: tuple[float, float], is_float: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise E2vtsError(f"{name} must be a number, not {reprlib.repr(value)}")
    number = cast(float, value)
    if not limits[0] <= number <= limits[1]:
        raise E2vtsError(f"{name} must be from {limits[0]} to {limits[1]}, not {value}")
    if not is_float and number % 1:
        raise E2vtsError(f"{name} must be an integer, not {value}")
    return float(number) if is_float else int(number)


def _validate_strings(name: str, values: Any) -> tuple[str, ...]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise E2vtsError(f"{name} must be a list of strings, not {reprlib.repr(values)}")
    strings = tuple(values)
    for value in strings:
        if not isinstance(value, str):
            raise E2vtsError(f"{name} must hold only strings, not {reprlib.repr(value)}")
    return strings


def _validate_lexicon(value: Any) -> tuple[str, ...]:
    entries = () if value is None else _validate_strings("lexicon", value)
    if entries and not any(map(str.strip, entries)):
        raise E2vtsError("lexicon holds only empty strings")
    return entries


def _validate_patterns(value: Any) -> tuple[str, ...] | None:
    if value is None:
        return None
    if isinstance(value, Mapping):
        for name in _validate_strings("pattern", value.keys()):
            if not re.fullmatch(_PATTERN_NAME, name):
                raise E2vtsError(
                    f"a pattern's name must be a letter and then letters, digits, _ or -, not {name!r}"
                )
        expressions = _validate_strings("pattern", value.values())
        value = [f"{name}={expression}" for name, expression in zip(value, expressions, strict=True)]
    return _validate_strings("pattern", [value] if isinstance(value, str) else value) or None


def _validate_rotation(value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value not in ROTATIONS:
        raise E2vtsError(f"rotate must be 0, 90, 180 or 270, not {reprlib.repr(value)}")
    return int(cast(float, value))


def _validate_roi(value: Any) -> tuple[int, ...] | None:
    if value is None:
        return None
    try:
        values = [int(part) for part in value.split(",")] if isinstance(value, str) else list(value)
    except (TypeError, ValueError):
        values = []
    if len(values) != len(_ROI_MINIMUMS):
        raise E2vtsError(f"roi must be four integers X,Y,WIDTH,HEIGHT in pixels, not {reprlib.repr(value)}")
    return tuple(
        int(_validate_number(f"roi's {name}", number, (minimum, _MAX_COORDINATE)))
        for (name, minimum), number in zip(_ROI_MINIMUMS.items(), values, strict=True)
    )


_VALIDATORS: dict[str, Callable[[Any], Any]] = {
    "pattern": _validate_patterns,
    "lexicon": _validate_lexicon,
    "rotate": _validate_rotation,
    "roi": _validate_roi,
}
