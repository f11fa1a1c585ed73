"""Reading the CSV log of an external power meter."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import E2vtsError
from ..io.files import read_text
from .log_columns import SELECTION_HINT, SI_UNITS, ColumnSelector, LogColumn, is_unit_row
from .log_times import parse_start_time, read_timestamps
from .number_parsing import parse_column
from .trace import PowerTrace

_MAX_PREAMBLE_LINES = 1000
_MIN_MEDIAN_WATTS = 0.05  # A tenth of what an idle Pi Zero draws.
_MAX_WATTS = 2000  # Above any workstation.
_MAX_WATTS_WITHOUT_UNITS = 100  # Above any board in watts, and below any board in milliwatts.


class IncompleteLogError(E2vtsError):
    """The log has too few readings, which a running logger may still add."""


class PowerLog(NamedTuple):
    trace: PowerTrace
    description: str
    """The columns and units that were used, to show to the user."""


class _Table(NamedTuple):
    preamble: list[str]
    header: list[str]
    unit_row: list[str]
    rows: dict[int, list[str]]
    """By line number, each at least as long as the header."""


def read_power_log(path: Path, selections: Sequence[str] = (), is_growing: bool = False) -> PowerLog:
    """Read a log that has a time column, and a power column or both voltage and current columns.

    Readings that share a timestamp are averaged. Those that are missing or not positive leave gaps.

    Args:
        path: A file delimited by commas, semicolons or tabs.
        selections: Columns that the user names, as `ColumnSelector` takes them.
        is_growing: Whether the logger is still writing, so that an unterminated line is incomplete.

    Raises:
        E2vtsError: A column, unit or value is ambiguous, or the power is impossible for a computer.
    """
    selector = ColumnSelector(selections)
    lines = read_text(path).split("\n")
    try:
        return _parse_log(path.name, _split_table(lines[:-1] if is_growing else lines, selector), selector)
    except (E2vtsError, csv.Error) as error:
        error_type = IncompleteLogError if isinstance(error, IncompleteLogError) else E2vtsError
        raise error_type(f"{path}: {error}") from None


def _split_line(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _has_digit(text: str) -> bool:
    return re.search(r"\d", text) is not None


def _split_table(lines: list[str], selector: ColumnSelector) -> _Table:
    """Find the header, which is the first line that has all the needed columns, and split the rest."""
    if not any(map(_has_digit, lines)):
        raise IncompleteLogError("holds fewer than two readings")
    closest_header: list[str] = []
    for header_index, line in enumerate(lines[:_MAX_PREAMBLE_LINES]):
        delimiter = max(",;\t", key=lambda delimiter: len(_split_line(line, delimiter)))
        header = _split_line(line, delimiter)
        next_row = _split_line(lines[header_index + 1], delimiter) if lines[header_index + 1 :] else []
        unit_row = next_row if is_unit_row(next_row) else []
        if selector.is_header(header, unit_row):
            break
        is_numeric = any(re.fullmatch(r"[-\d.,: ]+", cell) for cell in header)
        if not is_numeric and len(header) > len(closest_header):
            closest_header = header
    else:
        columns = f" among {', '.join(map(repr, closest_header))}" if closest_header else ""
        raise E2vtsError(
            f"no header names a time and a power (or a voltage and a current){columns}; {SELECTION_HINT}"
        )
    column_count = 1 + max(index for index, name in enumerate(header) if name)
    rows = {}
    for line_number, line in enumerate(lines[header_index + 1 :], header_index + 2):
        rows[line_number] = _split_line(line, delimiter) + [""] * len(header)
        if any(rows[line_number][column_count:]) and _has_digit(rows[line_number][0]):
            raise E2vtsError(
                f"line {line_number} has more cells than the header's {column_count}; "
                "name every column, and quote numbers that have a decimal comma"
            )
    return _Table(lines[:header_index], header, unit_row, rows)


def _choose_factor(candidates: list[LogColumn]) -> LogColumn:
    if len(candidates) > 1:
        names = " or ".join(f"{column.name!r} (column {column.index + 1})" for column in candidates)
        raise E2vtsError(f"the {candidates[0].quantity} could be {names}; {SELECTION_HINT}")
    return candidates[0]


def _parse_log(name: str, table: _Table, selector: ColumnSelector) -> PowerLog:
    time_columns = selector.find_columns(table.header, "time", table.unit_row)
    factors = [_choose_factor(columns) for columns in selector.find_factors(table.header, table.unit_row)]
    # The other rows are units, repeated headers, comments, footers and failed readings.
    rows = {
        line_number: row
        for line_number, row in table.rows.items()
        if any(_has_digit(row[column.index]) for column in time_columns)
        and all(_has_digit(row[column.index]) for column in factors)
        and not row[0].startswith("#")
        and row[: len(table.header)] != table.header
    }
    if len(rows) < 2:
        raise IncompleteLogError("holds fewer than two readings")
    timestamps = read_timestamps(rows, time_columns, parse_start_time(table.preamble))
    watts = np.ones(len(rows))
    descriptions = []
    has_units = True
    for column in factors:
        values, cell_units = parse_column({number: row[column.index] for number, row in rows.items()}, column)
        watts *= values
        units = cell_units or ({column.unit} if column.unit else set())
        has_units &= bool(units)
        descriptions.append(f"{column.quantity} from {column.name!r} in {_format_units(units, column)}")
    _check_plausibility(watts, list(rows), " and ".join(descriptions), has_units)
    is_valid = watts > 0
    times, group_indices, counts = np.unique(
        timestamps.seconds[is_valid], return_inverse=True, return_counts=True
    )
    if len(times) < 2:
        raise IncompleteLogError(
            "holds fewer than two readings that have different times and a power above zero"
        )
    mean_watts = np.bincount(group_indices, watts[is_valid]) / counts
    period = float(np.median(np.diff(times)))
    trace = PowerTrace(f"the log {name}", period, times=times.tolist(), watts=mean_watts.tolist())
    description = (
        f"{name}: time from {timestamps.description}, {', '.join(descriptions)}; "
        f"{is_valid.sum()} readings with a mean of {watts[is_valid].mean():.3g} W"
    )
    return PowerLog(trace, description)


def _format_units(units: set[str], column: LogColumn) -> str:
    symbol = SI_UNITS[column.quantity]
    names = sorted(re.sub(rf"^([muk]?){symbol.lower()}$", rf"\1{symbol}", unit) for unit in units)
    return " or ".join(names) or f"{symbol} (assumed)"


def _check_plausibility(watts: np.ndarray, line_numbers: list[int], columns: str, has_units: bool) -> None:
    """Reject powers that no computer draws, which indicate a wrong column or unit."""
    positive_watts = watts[watts > 0]
    index = int(np.argmax(watts))
    if watts[index] > (_MAX_WATTS if has_units else _MAX_WATTS_WITHOUT_UNITS):
        finding = f"line {line_numbers[index]} gives {watts[index]:.4g} W"
    elif len(positive_watts) and np.median(positive_watts) < _MIN_MEDIAN_WATTS:
        finding = f"the median is {np.median(positive_watts):.3g} W"
    else:
        return
    raise E2vtsError(f"with the {columns}, {finding}, which is implausible for a board; {SELECTION_HINT}")
