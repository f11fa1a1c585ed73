"""Identifying the time, power, voltage and current columns in the header of a power log."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..errors import E2vtsError

SELECTION_HINT = "name the columns with --column QUANTITY=NAME[:UNIT], or --meter log:FILE?QUANTITY=NAME"
_SI_PREFIXES = {"": 1.0, "m": 1e-3, "milli": 1e-3, "u": 1e-6, "micro": 1e-6, "k": 1e3, "kilo": 1e3}


def _expand_prefixes(*names: str) -> dict[str, float]:
    return {prefix + name: factor for prefix, factor in _SI_PREFIXES.items() for name in names}


UNIT_FACTORS = {
    "time": _expand_prefixes("s", "sec", "secs", "second", "seconds")
    | {"millis": 1e-3, "ns": 1e-9, "min": 60.0, "minutes": 60.0, "h": 3600.0, "hours": 3600.0},
    "power": _expand_prefixes("w", "watt", "watts"),
    "voltage": _expand_prefixes("v", "volt", "volts"),
    "current": _expand_prefixes("a", "amp", "amps", "ampere", "amperes"),
}
"""For each quantity, the factor that converts each lower-case unit name to the SI unit."""
SI_UNITS = {"time": "s", "power": "W", "voltage": "V", "current": "A"}
_QUANTITY_WORDS = {
    "time": {"time", "timestamp", "date", "datetime", "epoch", "unix", "utc"},
    "power": {"power", "pwr", "wattage"},
    "voltage": {"voltage", "vbus", "vin"},
    "current": {"current", "ibus", "iin", "amperage"},
}
_QUANTITY_SYMBOLS = {"time": {"t"}, "power": {"p"}, "voltage": {"u", "v"}, "current": {"i"}}
# Words that leave a column's meaning unchanged, so that its unit may be omitted.
_NEUTRAL_WORDS = {"active", "bus", "dc", "in", "input", "measured", "real"}
# Words that mark a setting, an extreme, a total or another quantity.
_EXCLUDING_WORDS = {
    *("set", "setpoint", "target", "limit", "range", "threshold", "rated", "nominal"),
    *("max", "maximum", "min", "minimum", "peak", "ripple"),
    *("accumulated", "cumulative", "energy", "hour", "hours", "wh", "mwh", "kwh", "ah", "mah"),
    *("apparent", "reactive", "factor", "shunt"),
}


@dataclass(frozen=True)
class LogColumn:
    index: int
    name: str
    quantity: str
    unit: str | None
    """A key of `UNIT_FACTORS[quantity]`, or None if the header states no unit."""

    @property
    def factor(self) -> float:
        return UNIT_FACTORS[self.quantity][self.unit] if self.unit else 1.0


def normalize_name(text: str) -> str:
    """Return `text` in lower case, with both Unicode forms of mu as `u`."""
    return unicodedata.normalize("NFKC", text).strip().lower().replace("\u03bc", "u")


def split_words(name: str) -> list[str]:
    """Split a column name into normalized words, also where it has no separators, as in `CurrentmA`."""
    spaced = re.sub(r"(power|voltage|current|timestamp|datetime|time)", r" \1 ", normalize_name(name))
    return re.findall(r"[^\W_]+", spaced)


def _parse_column(index: int, name: str, quantity: str) -> tuple[LogColumn, list[str]]:
    """Return the column `name` as a `quantity`, and the words of `name` other than its trailing unit."""
    words = split_words(name)
    for word_count in (2, 1):  # A prefix may be separated from its unit.
        unit = "".join(words[-word_count:])
        if unit in UNIT_FACTORS[quantity]:
            return LogColumn(index, name, quantity, unit), words[:-word_count]
    return LogColumn(index, name, quantity, None), words


def _find_candidates(header: Sequence[str], quantity: str) -> list[LogColumn]:
    """Return the columns that can only be measurements of `quantity`."""
    candidates = []
    for index, name in enumerate(header):
        column, words = _parse_column(index, name, quantity)
        word_set = set(words)
        has_scaled_unit = re.search(r"[(\[]\s*[x×*]?\s*\d[^)\]]*[WVA]\s*[)\]]", name)  # As in `(10 mW)`.
        if word_set & _EXCLUDING_WORDS or has_scaled_unit:
            continue
        is_named = bool(word_set & _QUANTITY_WORDS[quantity])
        qualifiers = word_set - _QUANTITY_WORDS[quantity] - _QUANTITY_SYMBOLS[quantity] - _NEUTRAL_WORDS
        if qualifiers:  # A time column's cells show whether it holds times.
            is_candidate = is_named and (column.unit is not None or quantity == "time")
        else:
            is_candidate = bool(column.unit or word_set - _NEUTRAL_WORDS)
        if is_candidate:
            candidates.append(column)
    return candidates


def is_unit_row(cells: Sequence[str]) -> bool:
    """Return whether `cells` is a second header row, which holds the columns' units."""
    words = [split_words(cell) for cell in cells]
    has_unit = any("".join(word) in factors for word in words for factors in UNIT_FACTORS.values())
    return has_unit and not any(re.search(r"\d", cell) for cell in cells)


class ColumnSelector:
    """Finds a log's columns by their names, except those that `selections` fix.

    A selection is `QUANTITY=NAME[:UNIT]`, where NAME is a column's name or its number from 1.
    """

    def __init__(self, selections: Sequence[str] = ()) -> None:
        self._selections: dict[str, tuple[str, str | None]] = {}
        for selection in selections:
            quantity, _, name = selection.partition("=")
            if quantity not in UNIT_FACTORS or not name:
                raise E2vtsError(
                    f"invalid column {selection!r}; expected QUANTITY=NAME[:UNIT], "
                    f"where QUANTITY is one of {', '.join(UNIT_FACTORS)}"
                )
            bare_name, separator, unit = name.rpartition(":")
            has_unit = separator and normalize_name(unit) in UNIT_FACTORS[quantity]
            self._selections[quantity] = (bare_name, normalize_name(unit)) if has_unit else (name, None)

    def find_columns(
        self, header: Sequence[str], quantity: str, unit_row: Sequence[str] = ()
    ) -> list[LogColumn]:
        """Return the candidates for `quantity`. `unit_row` is a second header row that holds units."""
        units = [*unit_row, *[""] * len(header)]
        names = [f"{name} ({unit})" if unit else name for name, unit in zip(header, units, strict=False)]
        if quantity not in self._selections:
            return _find_candidates(names, quantity)
        selected_name, unit = self._selections[quantity]
        columns = [
            _parse_column(index, names[index], quantity)[0]
            for index, name in enumerate(header)
            if normalize_name(selected_name)
            in (normalize_name(name), normalize_name(names[index]), str(index + 1))
        ]
        return [replace(column, unit=unit or column.unit) for column in columns]

    def find_factors(self, header: Sequence[str], unit_row: Sequence[str] = ()) -> list[list[LogColumn]]:
        """Return the candidates for each factor of the power: the power, or the voltage and the current."""
        power_columns = self.find_columns(header, "power", unit_row)
        selects_product = self._selections.keys() & {"voltage", "current"}
        if "power" in self._selections or (power_columns and not selects_product):
            return [power_columns]
        return [self.find_columns(header, quantity, unit_row) for quantity in ("voltage", "current")]

    def is_header(self, cells: Sequence[str], unit_row: Sequence[str] = ()) -> bool:
        """Return whether `cells` has a candidate for the time and for each factor of the power."""
        return bool(self.find_columns(cells, "time", unit_row)) and all(self.find_factors(cells, unit_row))
