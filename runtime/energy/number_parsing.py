"""Parsing a log's column of watts, volts or amperes, in any locale's number format."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from ..errors import E2vtsError
from .log_columns import UNIT_FACTORS, LogColumn, normalize_name

_SPACED_THOUSANDS = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")


class ColumnValues(NamedTuple):
    values: list[float]
    """In SI units; NaN where a cell has no digit, as when a meter writes dashes."""
    cell_units: set[str]
    """The units that the cells state."""


def parse_number(text: str) -> float | None:
    """Return the finite number in `text`, whose decimal separator is a point or a comma, or None."""
    try:
        number = float(text.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def parse_column(cells: Mapping[int, str], column: LogColumn) -> ColumnValues:
    """Parse `cells`, which are keyed by line number. A cell's own unit overrides that of `column`."""
    unit_factors = UNIT_FACTORS[column.quantity]
    numerals = []
    factors = []
    cell_units = set()
    for cell in cells.values():
        numeral = _SPACED_THOUSANDS.sub("", normalize_name(cell))
        factor = column.factor
        if (match := re.fullmatch(r"(.*\d)\s*([a-z]+)", numeral)) and match[2] in unit_factors:
            numeral = match[1]
            factor = unit_factors[match[2]]
            cell_units.add(match[2])
        numerals.append(numeral)
        factors.append(factor)
    separator = _find_thousands_separator(numerals, factors, column)
    values = []
    for (line_number, cell), numeral, factor in zip(cells.items(), numerals, factors, strict=True):
        number = parse_number(numeral.replace(separator, ""))
        if number is None and re.search(r"\d", cell):
            raise E2vtsError(f"line {line_number}: {cell!r} in {column.name!r} is not a {column.quantity}")
        values.append(math.nan if number is None else number * factor)
    return ColumnValues(values, cell_units)


def _find_thousands_separator(numerals: list[str], factors: list[float], column: LogColumn) -> str:
    """Return the comma or point that the column proves to be a thousands separator, or ""."""
    separated = [
        (numeral, factor)
        for numeral, factor in zip(numerals, factors, strict=True)
        if re.search(r"\d[.,]\d", numeral)
    ]
    for separator, decimal in (",", "."), (".", ","):
        grouped = [numeral for numeral, _ in separated if separator in numeral]
        pattern = rf"-?[1-9]\d{{0,2}}([{separator}]\d{{3}})+([{decimal}]\d+)?"
        is_proven = any(decimal in numeral or numeral.count(separator) > 1 for numeral, _ in separated)
        if grouped and is_proven and all(re.fullmatch(pattern, numeral) for numeral in grouped):
            return separator
    # No board draws only a few milliamperes, so a column that has only such values is not plainly decimal.
    if separated and all(
        factor < 1 and re.fullmatch(r"[1-9]\d?[.,]\d{3}", numeral) for numeral, factor in separated
    ):
        raise E2vtsError(
            f"in {column.name!r}, {separated[0][0]!r} may be thousands or a decimal; "
            "save it without thousands separators"
        )
    return ""
